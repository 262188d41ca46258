import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { DEFAULT_ADAPTER_CONFIG, DEFAULT_CONFIG } from '@crewd/protocol';
import { readLayer } from '../../dist/core/config/layer-file.js';
import { isSafe, settingsIn } from '../../dist/core/config/safe-keys.js';
import { loadSettings } from '../../dist/core/config/settings.js';
import { recordTrust } from '../../dist/core/config/trust.js';
import { inProcess } from '../support/in-process.js';
import { STAND_IN } from '../support/sandbox.js';

const layerOf = (path, value) => path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value);

describe("a project's config that is not trusted", () => {
  let box;
  beforeEach(() => (box = inProcess()));

  function load(user, project) {
    const files = [box.configure(user), box.configure(project, '.omp/crew.json')];
    const { config, adapter, warnings } = loadSettings(box.paths, files);
    const merged = { ...config, adapters: { ompRpc: adapter(['ompRpc', 'omp']) } };
    return { warnings, at: (path) => path.split('.').reduce((inner, key) => inner[key], merged), file: files[1] };
  }

  for (const [path, strict, loose] of [
    ['limits.maxTokensPerRun', 100_000, null],
    ['limits.maxConcurrentWorkers', 2, 3],
    ['limits.maxLiveSessions', 8, 80],
    ['limits.totalTimeoutSec', 60, 6_000],
    ['workspace.defaultMode', 'isolated', 'shared'],
    ['workspace.defaultMode', 'gitWorktree', 'copy'],
    ['workspace.copyMaxBytes', 10, 1_000],
    ['dashboard.enabled', false, true],
    ['adapters.ompRpc.subagents', 'cancel', 'quarantine'],
    ['adapters.ompRpc.permissionMode', 'readonly', 'default'],
    ['adapters.ompRpc.enabled', false, true],
  ]) {
    it(`can tighten ${path} from ${loose} to ${strict}, and loosen it only once it is trusted`, () => {
      const tightened = load(layerOf(path, loose), layerOf(path, strict));
      assert.deepEqual([tightened.at(path), tightened.warnings], [strict, []]);
      const loosen = () => load(layerOf(path, strict), layerOf(path, loose));
      const { at, warnings, file } = loosen();
      assert.equal(at(path), strict);
      assert.ok(warnings[0].startsWith(`skipped $.${path} in`));
      recordTrust(box.paths, file, readLayer(file));
      assert.deepEqual([loosen().at(path), loosen().warnings], [loose, []]);
    });
  }

  it("cannot shorten the user's retention, remove their verify.command, or get round them by an adapter's alias", () => {
    const user = {
      retention: { maxRuns: 500 },
      verify: { command: 'true' },
      adapters: { ompRpc: { subagents: 'cancel' } },
    };
    const project = {
      retention: { maxRuns: 1 },
      verify: { command: null },
      adapters: { omp: { subagents: 'quarantine' } },
    };
    const { at, warnings } = load(user, project);
    assert.deepEqual(['retention.maxRuns', 'verify.command', 'adapters.ompRpc.subagents'].map(at), [
      500,
      'true',
      'cancel',
    ]);
    assert.equal(warnings[0].match(/\$\./g).length, 3);
  });

  it('cannot ask for more busy workers than the user allows live ones', () => {
    const { at, warnings } = load({ limits: { maxLiveSessions: 4 } }, { limits: { maxConcurrentWorkers: 100 } });
    assert.deepEqual([at('limits.maxConcurrentWorkers'), warnings.length], [4, 1]);
  });

  it('may set a limit that the user has not, and restate the defaults with no warning', () => {
    assert.equal(load({}, { limits: { maxConcurrentWorkers: 9 } }).at('limits.maxConcurrentWorkers'), 9);
    assert.deepEqual(load({}, { ...DEFAULT_CONFIG, adapters: { claude: DEFAULT_ADAPTER_CONFIG } }).warnings, []);
  });

  it('cannot set a key that is not listed as safe', () => {
    const settings = settingsIn({ limits: { newKey: 1 }, adapters: { x: { newKey: 1 } }, newSection: { key: 1 } });
    assert.deepEqual(
      settings.map((setting) => isSafe(setting, undefined, 0)),
      [false, false, false],
    );
  });

  it('is still trusted by a record that the first release wrote', () => {
    const project = {
      verify: { command: 'make' },
      limits: { maxConcurrentWorkers: 2 },
      adapters: { x: { approver: 'leader' } },
    };
    const { file } = load({}, project);
    const hash = createHash('sha256')
      .update('{"$.adapters.x.approver":"leader","$.verify.command":"make"}')
      .digest('hex');
    box.write(join(box.paths.directory, 'trusted-config.json'), JSON.stringify({ [file]: hash }));
    assert.deepEqual([load({}, project).at('verify.command'), load({}, project).warnings], ['make', []]);
  });

  it('is named as the cause when a command, a plugin or a program in it is needed', async () => {
    box.configure({ verify: { command: 'true' }, adapters: { claude: { bin: './claude' } } }, '.omp/crew.json');
    const { runId } = await box.idleRun();
    const { message, data } = await box.call('workspace/verify', { runId }).catch((error) => error);
    assert.deepEqual(
      [data.code, /^verify.command in .*crew.json is not trusted$/.test(message)],
      ['config_untrusted', true],
    );
    const callerEnv = { PATH: '/nowhere' };
    await assert.rejects(
      box.call('run/start', { adapter: 'claude', prompt: 'a', callerEnv }),
      /claude.bin in .* is not trusted/,
    );
    box.configure({});
    box.configure({ plugins: [STAND_IN] }, '.omp/crew.json');
    await assert.rejects(box.startStandIn('a'), /plugins in .* is not trusted/);
  });
});
