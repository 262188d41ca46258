import assert from 'node:assert/strict';
import { chmodSync, existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { isAlive, sandbox, STAND_IN, until } from './support/sandbox.js';

const OFF = { enabled: false };
const HEALTHY = {
  plugins: [STAND_IN],
  display: { backend: 'hidden' },
  adapters: { claude: OFF, codex: OFF, copilot: OFF, ompRpc: OFF },
};

/** Loaded into the command first, for the faults that a test cannot give the machine itself. */
const BROKEN_MACHINE = `
  const Module = require('node:module');
  const load = Module._load;
  Module._load = (name, ...rest) => {
    if (name === 'node-pty') throw new Error('it was never built');
    return load(name, ...rest);
  };
  require('node:fs').statfsSync = () => ({ bavail: 511, bsize: 1024 ** 2 });
  Module.syncBuiltinESMExports();
  Object.defineProperty(process, 'arch', { value: 's390x' });
`;

describe('crewd doctor', () => {
  let box;
  beforeEach(async () => {
    box = await sandbox();
    box.configure(HEALTHY);
  });

  /** Exactly these checks fail, each with a match for its detail and remedy. */
  async function expectFailures(expected, env) {
    const { status, stdout, stderr } = await box.crewd(['doctor', '--json'], { env });
    assert.equal(stderr, '');
    const report = JSON.parse(stdout);
    const failed = report.checks.filter(({ passed }) => !passed);
    assert.deepEqual(failed.map(({ name }) => name).toSorted(), Object.keys(expected).toSorted(), stdout);
    for (const { name, detail, remedy } of failed) assert.match(`${detail} => ${remedy}`, expected[name]);
    assert.deepEqual([status, report.healthy], failed.length > 0 ? [1, false] : [0, true]);
    return report;
  }

  it('passes a sound installation without starting a daemon, and notes its config', async () => {
    const { notes } = await expectFailures({});
    assert.deepEqual(notes, [
      { name: 'config_present', detail: join(box.home, '.omp/crew.json') },
      { name: 'config_drift', detail: 'differs from the defaults in display, plugins, adapters' },
    ]);
    assert.equal(existsSync(box.paths.lock), false);
    const { stdout } = await box.crewd(['doctor', '--config', 'absent.json']);
    assert.match(stdout, /^FAIL +adapter_codex_available .*\n +Install it with/m);
    assert.match(stdout, /^note +config_present +no crew\.json.*\nnote +config_drift +the defaults apply/m);
  });

  it('names the remedy for each fault of the files, the plugins and the vendors', async () => {
    box.write(box.paths.database, 'not a database, by a long way');
    const socket = box.write(join(box.paths.directory, 'runtime.sock'), '');
    chmodSync(box.paths.directory, 0o755);
    box.write('protocol/crew-config.schema.json', '{}');
    box.configure({ plugins: [STAND_IN, './nowhere'], adapters: { standIn: { bin: '/usr/bin/false' } } });
    const missing = (name) => new RegExp(`was not found.* => Install it with .*adapters\\.${name}\\.bin`);
    const damaged = /cannot open the journal.* => .*crewd restore.*move runtime\.db aside/;
    await expectFailures(
      {
        database_connectivity: damaged,
        stale_runs: damaged,
        stale_workspaces: damaged,
        state_dir_writable: /mode 755 => Run `chmod 700 /,
        socket_permissions: new RegExp(`${socket} is not a socket.* => .+`),
        binary_integrity: /OMP_CREW_BINARY .* => Correct it, or unset it/,
        schema_compatibility: /differs .* => Run `npm run build`/,
        plugins_load: /nowhere.* => .*crewd plugin remove/,
        adapter_claude_available: missing('claude'),
        adapter_codex_available: missing('codex'),
        adapter_copilot_available: missing('copilot'),
        adapter_ompRpc_available: missing('ompRpc'),
        adapter_standIn_available: /false does not start.* => Install it/,
        display_available: /no pane.* => .*display\.backend to "hidden"/,
      },
      { OMP_CREW_BINARY: box.home, PATH: box.home },
    );
  });

  it('names the remedy for each fault of the machine', async () => {
    const preload = box.write(join(box.home, 'broken.cjs'), BROKEN_MACHINE);
    await expectFailures(
      {
        platform_supported: /s390x is not supported => Use one of linux-x64/,
        native_modules: /does not load.* => Run `npm rebuild /,
        pty_available: /does not load.* => Run `npm rebuild /,
        disk_space: /511 MiB are free.* => .*crewd clean/,
      },
      { NODE_OPTIONS: `--require ${preload}` },
    );
  });

  it('fails what needs a config that is unusable, and aborts on one that is unreadable', async () => {
    box.configure({ security: { patterns: ['('] } });
    const needy = ['claude', 'codex', 'copilot', 'ompRpc', 'gemini', 'opencode', 'cline'].map(
      (name) => `adapter_${name}_available`,
    );
    const skipped = [...needy, 'plugins_load', 'display_available'].map((name) => [name, /^skipped: .* => Mend/]);
    await expectFailures({
      configuration_valid: /patterns\[0\] does not compile.* => Write it as/,
      ...Object.fromEntries(skipped),
    });
    box.write('.omp/crew.json', '{');
    const { status, stdout } = await box.crewd(['doctor', '--json']);
    const { healthy, error } = JSON.parse(stdout);
    assert.deepEqual([status, healthy], [1, false]);
    assert.match(error, /crew\.json: line 1/);
  });

  it('finds a lost worker and a lost workspace, whose remedies work, and neither in a run being prepared', async () => {
    const step = { name: 'wait', command: 'touch ~/preparing; until [ -e ~/go ]; do sleep 0.02; done' };
    box.configure({ ...HEALTHY, workspace: { prepare: [step] } });
    const starting = box.startStandIn([{ until: 'never' }], { workspaceMode: 'isolated' });
    await until('it is being prepared', () => existsSync(join(box.home, 'preparing')));
    await expectFailures({}).finally(() => box.release('go'));
    const runId = await starting;
    const { workspacePath } = await box.runWhen(runId, 'it works', ({ state }) => state === 'working');
    await expectFailures({});

    const [{ pid }] = await box.payloads(runId, 'adapterProcessEvent');
    await box.killDaemon();
    process.kill(pid, 'SIGKILL');
    await until('the worker is dead', () => !isAlive(pid));
    rmSync(workspacePath, { recursive: true });
    const id = runId.slice(0, 8);
    await expectFailures({
      stale_runs: new RegExp(`${id} => .*crewd runs`),
      stale_workspaces: new RegExp(`${id} => .*crewd release`),
    });
    await box.json('runs');
    await box.runWhen(runId, 'it has ended', ({ completedAt }) => completedAt);
    await box.json('release', id);
    await expectFailures({});
  });
});
