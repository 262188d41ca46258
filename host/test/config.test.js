import assert from 'node:assert/strict';
import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { loadSettings } from '../dist/core/config/settings.js';
import { sandbox, STAND_IN } from './support/sandbox.js';

describe('config', () => {
  let box;
  beforeEach(async () => (box = await sandbox()));
  const load = (...contents) =>
    loadSettings(
      box.paths,
      contents.map((content, index) => box.write(join(box.home, `${index}.json`), content)),
    );

  it('merges layers in order, adding patterns', () => {
    const { config, adapter } = load(
      '{"limits":{"maxConcurrentWorkers":2,"orphanGraceSec":5},"security":{"patterns":["a"]},"adapters":{"x":{"model":"m","enabled":false}}}',
      '{"$schema":"any","limits":{"maxConcurrentWorkers":40},"security":{"patterns":["b"]},"adapters":{"alias":{"model":"n"}}}',
    );
    const { maxConcurrentWorkers, maxLiveSessions, orphanGraceSec, totalTimeoutSec } = config.limits;
    assert.deepEqual([maxConcurrentWorkers, maxLiveSessions, orphanGraceSec, totalTimeoutSec], [40, 40, 5, 1800]);
    assert.deepEqual(config.security.patterns, ['a', 'b']);
    assert.deepEqual([adapter(['x', 'alias']).model, adapter(['x', 'alias']).enabled], ['n', false]);
  });

  it('reads a file as editors save it', () => {
    const text = '{\r\n  "adapters": { "x": { "model": "é" } }\r\n}\r\n';
    const utf16 = Buffer.from(`\ufeff${text}`, 'utf16le');
    for (const content of [text, `\ufeff${text}`, utf16, utf16.subarray(2), Buffer.from(utf16).swap16()]) {
      assert.equal(load(content).adapter(['x']).model, 'é');
    }
    for (const content of ['', ' \n', '\ufeff']) assert.equal(load(content).config.limits.maxConcurrentWorkers, 4);
    assert.deepEqual(loadSettings(box.paths, [join(box.home, 'absent.json')]).warnings, []);
  });

  for (const [content, message] of [
    ['{"limits":{"maxWorkers":1}}', /0\.json: \$\.limits\.maxWorkers is not a known key/],
    [
      '{"adapters":{"x":{"permissionMode":"all"}}}',
      /\$\.adapters\.x\.permissionMode must be one of readonly, default, max/,
    ],
    ['{"limits":{"maxConcurrentWorkers":0}}', /\$\.limits\.maxConcurrentWorkers must be >= 1/],
    ['{"limits":{"maxLiveSessions":2}}', /maxLiveSessions \(2\) is below/],
    ['{"retention":{"period":"soon"}}', /\$\.retention\.period must be a period/],
    ['{"security":{"patterns":["ok","("]}}', /\$\.security\.patterns\[1\] does not compile/],
    ['{"adapters":{"x":{"mode":"headless"}}}', /"headless", which is retired/],
    ['{\n// why\n}', /line 2 has a comment/],
    ['{\n"plugins": [],\n}', /line 2 ends with a comma/],
    ['[]', /\$ must be object/],
    [Buffer.from('{"$schema":"\xe9"}', 'latin1'), /not UTF-8 or UTF-16/],
    [' '.repeat(2 * 1024 * 1024), /over the limit/],
  ]) {
    it(`refuses with ${message.source}`, () => assert.throws(() => load(content), { message }));
  }

  it('refuses to start the daemon on a bad layer, and says why through the command that wanted it', async () => {
    box.write('.omp/crew.json', '{"limit":{}}');
    const { status, stderr } = await box.crewd(['runs']);
    assert.equal(status, 1);
    assert.match(stderr, /could not start: .*\.omp\/crew\.json: \$\.limit is not a known key.*\nCorrect the file/);
    assert.equal(existsSync(box.paths.database), false);
  });

  it('reads the layers again for each run', async () => {
    box.useStandIn({ model: 'first' });
    await box.json('run', 'standIn', 'a');
    box.useStandIn({ model: 'second' });
    await box.json('run', 'stand-in', 'b');
    await box.json('run', 'standIn', 'c', '--model', '007');
    assert.deepEqual(
      box.logged('env').map(({ LAUNCH }) => JSON.parse(LAUNCH).model),
      ['first', 'second', '007'],
    );
    box.write('.omp/crew.json', '{');
    assert.match((await box.crewd(['run', 'standIn', 'd'])).stderr, /crew\.json: line 1 is not valid JSON/);
  });

  describe('inside the repository', () => {
    const RISKY = {
      plugins: ['./evil'],
      adapters: {
        x: {
          bin: './evil',
          extraArgs: ['-y'],
          env: ['A'],
          permissionMode: 'max',
          approver: 'leader',
          ignoreConformance: true,
          model: 'm',
        },
      },
      workspace: { prepare: [{ name: 'a', command: 'evil' }] },
      verify: { command: 'evil' },
      notify: { command: 'evil' },
    };

    it('skips every key that runs code or widens permissions, and keeps the rest', () => {
      const { config, adapter, warnings, pluginSources } = loadSettings(box.paths, [
        box.configure(RISKY, '.omp/crew.json'),
      ]);
      const defaults = loadSettings(box.paths, []);
      assert.deepEqual([config, pluginSources], [defaults.config, []]);
      assert.deepEqual(adapter(['x']), { ...defaults.adapter(['x']), model: 'm' });
      assert.equal(warnings[0].match(/\$\./g).length, 10);
    });

    it("can narrow the user's settings but not undo them", () => {
      const merged = (user, project) => {
        const layers = [
          box.configure({ adapters: { x: user } }),
          box.configure({ adapters: { x: project } }, '.omp/crew.json'),
        ];
        const { permissionMode, enabled, extraArgs } = loadSettings(box.paths, layers).adapter(['x']);
        return { permissionMode, enabled, extraArgs };
      };
      const strict = { permissionMode: 'readonly', enabled: false, extraArgs: ['--careful'] };
      assert.deepEqual(merged(strict, { permissionMode: 'default', enabled: true, extraArgs: [] }), strict);
      assert.equal(merged({ permissionMode: 'max' }, { permissionMode: 'default' }).permissionMode, 'default');
    });

    it('is not escaped by a symlink either way', () => {
      mkdirSync(join(box.repository, '.omp'));
      symlinkSync(box.configure(RISKY, join(box.root, 'outside.json')), join(box.repository, '.omp/crew.json'));
      symlinkSync(box.configure(RISKY, 'inside.json'), join(box.home, 'link.json'));
      const { pluginSources, warnings } = loadSettings(box.paths, [
        join(box.home, 'link.json'),
        join(box.repository, '.omp/crew.json'),
      ]);
      assert.deepEqual([pluginSources, warnings.length], [[], 2]);
    });

    it('counts after `config trust`, until a guarded key changes', async () => {
      const tryRun = () => box.crewd(['run', 'standIn', 'hello']);
      box.configure({ plugins: [STAND_IN] }, '.omp/crew.json');
      assert.match((await tryRun()).stderr, /adapter_unavailable[^]*skipped \$\.plugins .*crewd config trust/);
      assert.match((await box.crewd(['config', 'trust'])).stdout, /\$\.plugins = \[".*stand-in"\]/);
      box.configure({ plugins: [STAND_IN], limits: { maxConcurrentWorkers: 2 } }, '.omp/crew.json');
      assert.equal((await tryRun()).stdout, 'echo: hello\n');
      box.configure({ plugins: [STAND_IN], adapters: { standIn: { extraArgs: [] } } }, '.omp/crew.json');
      assert.equal((await tryRun()).status, 1);
    });
  });
});
