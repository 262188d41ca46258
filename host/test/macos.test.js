import assert from 'node:assert/strict';
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { connectToAttachSocket } from '../dist/keeper/attach-client.js';
import { ROOT, sandbox, until } from './support/sandbox.js';

const PRELOAD = join(ROOT, 'host/test/support/as-macos.cjs');
const PROCESSES = 'host/dist/system/processes.js';

describe("Crew's macOS branches, run on Linux", () => {
  let box;
  beforeEach(async function () {
    if (process.platform !== 'linux') this.skip();
    box = await sandbox();
    Object.assign(box.env, {
      NODE_OPTIONS: `--require ${JSON.stringify(PRELOAD)}`,
      AS_MACOS_LOG: box.write(join(box.root, 'ps.log'), ''),
      AS_MACOS_DENY: join(box.root, 'no-ps'),
      AS_MACOS_ZONE: 'HOME-2',
      LANG: 'en_GB.UTF-8',
      TZ: 'AWAY-9',
    });
    box.useStandIn();
  });

  const psCallers = () => readFileSync(box.env.AS_MACOS_LOG, 'utf8').split('\n').slice(0, -1).map(Number);
  const psRunsBy = (pid) => psCallers().filter((caller) => caller === pid).length;

  /** Gives what `use` returns for a module's exports, in a process of its own. It sees only its own arguments. */
  async function inMacProcess(file, use, { args = [], env } = {}) {
    const source = `const use = ${String(use)};
      console.log(JSON.stringify(await use(await import(${JSON.stringify(join(ROOT, file))}), ...${JSON.stringify(args)})));`;
    const script = box.write(join(box.root, 'use.mjs'), source);
    return JSON.parse((await promisify(execFile)(process.execPath, [script], { env: { ...box.env, ...env } })).stdout);
  }

  it('admits the tools of a worker, whatever the language and the time zones of the daemon and the machine', async () => {
    const { runId, pid } = await box.idleRun();
    assert.ok(psRunsBy(box.keeperOf(pid)) > 0);
    await box.use(runId, 'crew_task');

    await box.killDaemon();
    Object.assign(box.env, { AS_MACOS_ZONE: 'ABROAD+5', LANG: 'C.UTF-8', TZ: undefined });
    await box.use(runId, 'crew_task');
    await box.json('cancel', runId);
    await until('only the daemon is left', () => box.processes().length === 1);
  });

  it('runs no `ps` in a keeper that only passes prompts and answers', async () => {
    const { runId, pid } = await box.idleRun();
    const before = psRunsBy(box.keeperOf(pid));
    await box.act(runId, { say: 'again' });
    assert.equal(psRunsBy(box.keeperOf(pid)), before);
  });

  it('turns a viewer away while `ps` cannot run, and later continues the worker that one suspends', async () => {
    box.useStandIn({ extraArgs: ['--suspend-with', 'SIGTSTP'] });
    const { attachSocket } = await box.idleRun();
    box.write(box.env.AS_MACOS_DENY, '');
    await assert.rejects(connectToAttachSocket(attachSocket, 60_000), /closed the connection/);
    rmSync(box.env.AS_MACOS_DENY);

    const viewer = await connectToAttachSocket(attachSocket, 60_000);
    viewer.resume().write('\x02');
    await until('it is continued', () => box.logged('continued').length > 0);
    viewer.destroy();
  });

  it('starts no daemon where `ps` cannot run, and says why', async () => {
    box.write(box.env.AS_MACOS_DENY, '');
    assert.match(await box.refusal('run', 'standIn', 'hello'), /cannot run \/bin\/ps[^]*EACCES[^]*`crewd runs`/);
  });

  it('knows a process by the start time that a keeper of release 0.1.0 gave for it', async () => {
    const { pid } = process;
    const startedIn = (TZ) => execFileSync('/bin/ps', ['-o', 'lstart=', '-p', pid], { env: { TZ } }).toString().trim();
    const known = [box.env.AS_MACOS_ZONE, 'UTC0'].map((zone) => ({ pid, startTime: startedIn(zone) }));
    const running = await inMacProcess(PROCESSES, ({ isRunning }, ...each) => each.map(isRunning), { args: known });
    assert.deepEqual(running, [true, false]);
  });

  it('runs one `ps` to search all command lines, and one for all ancestors', async () => {
    const word = join(box.root, 'Zoë 語');
    const child = spawn('/bin/sh', ['-c', 'echo; read -r _', `${'x'.repeat(500)} ${word}`]);
    await once(child.stdout, 'data');
    const found = await inMacProcess(
      PROCESSES,
      ({ findByArgument, processAndAncestors }, text) => [
        findByArgument(text),
        [...processAndAncestors(process.pid)][2].pid,
      ],
      { args: [word] },
    ).finally(() => child.stdin.end());
    assert.deepEqual(found, [[child.pid], process.ppid]);
    assert.equal(psCallers().length, 2);
  });

  it('knows how long a process has computed, by which a slow start is told from a stuck one', async () => {
    const cpuMs = await inMacProcess(PROCESSES, ({ describeProcess }) => {
      // procps counts whole seconds.
      while (process.cpuUsage().user < 1_100_000) Array.from({ length: 10_000 }, Math.random);
      return describeProcess(process.pid).cpuMs;
    });
    assert.ok(cpuMs >= 1_000 && cpuMs < 60_000, String(cpuMs));
  });

  it("keeps a leader's exported variables that a .env file names, and drops those that the file set", async () => {
    box.write('.env.example', 'API_KEY=\nGREETING=\n');
    box.write('.env', 'BASE_URL=planted\nOMP_CONFIG_DIR=planted\n');
    const personal = await inMacProcess(
      'extension/dist/environment.js',
      ({ personalEnvironment }, cwd) => {
        Object.assign(process.env, { BASE_URL: 'planted', OMP_CONFIG_DIR: 'planted', PI_CONFIG_DIR: 'planted' });
        return personalEnvironment(cwd);
      },
      { args: [box.repository], env: { GREETING: 'grüß dich', API_KEY: 'mine' } },
    );
    assert.deepEqual([personal.API_KEY, personal.GREETING], ['mine', 'grüß dich']);
    assert.ok(!Object.values(personal).includes('planted'));
  });

  it('opens Ghostty with the script as an option, and closes a script that does not lead its process group', async () => {
    const calls = join(box.root, 'calls');
    const opener = `#!/bin/sh\necho "$@" > ${calls}\nfor last; do :; done\n"\${last#--initial-command=}"\nexit\n`;
    chmodSync(box.write(join(box.home, 'open'), opener), 0o755);
    const env = { PATH: `${box.home}:${box.env.PATH}`, TERM_PROGRAM: 'ghostty', HOME: box.home };
    const status = { adapter: 'any', runId: 'any' };
    const { paneRef } = await inMacProcess(
      'plugins/display-terminal/dist/index.js',
      async ({ default: plugin }, request) => {
        const display = plugin({ shellQuote: String });
        const pane = await display.open(request);
        await display.close(pane);
        return pane;
      },
      { args: [{ argv: ['sleep', '600'], cwd: '/', status, placement: null, env }] },
    );
    await until('the script has ended', () => !existsSync(`/tmp/${paneRef}`));
    assert.match(readFileSync(calls, 'utf8'), /^-g -n -a Ghostty --args (--\S+ )+--initial-command=\S+\n$/);
  });
});
