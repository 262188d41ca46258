import { execFile, spawn } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, delimiter, dirname, isAbsolute, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import type {
  Availability,
  Display,
  DisplayContext,
  DisplayPlugin,
  HostApi,
  OpenedPane,
  PaneRequest,
} from '@crewd/protocol/plugin';
import { TERMINALS } from './terminals.js';
import type { TerminalApp } from './terminals.js';

/** Inside the host's deadline, so that a terminal which never opens is cleaned up after. */
const OPEN_TIMEOUT_MS = 8_000;
const POLL_MS = 20;
/** No pause between two polls counts for more, so that a sleep of the machine does not use up the timeout. */
const MAX_COUNTED_PAUSE_MS = 1_000;
/** Not TMPDIR: some terminals split their command at spaces, and this path has none. */
const SCRIPT_DIRECTORY = '/tmp/crew-pane-';

function findTerminal(env: Record<string, string>): TerminalApp {
  const hasDesktop = process.platform === 'darwin' ? !env.SSH_CONNECTION : Boolean(env.DISPLAY || env.WAYLAND_DISPLAY);
  if (!hasDesktop) throw new Error('the caller has no desktop');
  const directories = (env.PATH ?? '').split(delimiter).filter((directory) => isAbsolute(directory));
  const found = TERMINALS.filter(({ platform = process.platform }) => platform === process.platform)
    .filter((terminal) => terminal.isAround?.(env) ?? true)
    .find((terminal) => directories.some((directory) => existsSync(join(directory, terminal.window('')[0]!))));
  if (!found) throw new Error('no terminal that Crew knows is at hand');
  return found;
}

async function probe({ env }: DisplayContext): Promise<Availability> {
  try {
    const terminal = findTerminal(env);
    const active = terminal.isAround !== undefined;
    return {
      available: true,
      active,
      version: [terminal.name, active && env.TERM_PROGRAM_VERSION].filter(Boolean).join(' '),
    };
  } catch (error) {
    return { available: false, reason: (error as Error).message };
  }
}

/**
 * Every terminal is given the same thing to run: a script with a plain path. The quoting is then done once, for one
 * shell, and the pid that the script leaves is a way to watch and close a window that no terminal's API offers alike.
 */
function writeScript({ shellQuote }: HostApi, { argv, cwd, status }: PaneRequest): string {
  const directory = mkdtempSync(SCRIPT_DIRECTORY);
  const lines = [
    '#!/bin/sh',
    `trap 'rm -rf ${directory}' EXIT`,
    "trap 'exit' HUP INT TERM",
    `echo $$ > ${directory}/pid.new && mv ${directory}/pid.new ${directory}/pid || exit`,
    `printf '\\033]0;%s\\007' ${shellQuote(`${status.adapter} ${status.runId.slice(0, 8)}`)}`,
    `cd ${shellQuote(cwd)}`,
    argv.map(shellQuote).join(' '),
  ];
  // Terminal runs a file by this extension.
  const script = join(directory, 'crew.command');
  writeFileSync(script, `${lines.join('\n')}\n`, { mode: 0o700 });
  return script;
}

/** Resolves with the script's pid once it runs. Some openers return at once, and some last as long as the window. */
async function launch([program, ...args]: string[], script: string, env: Record<string, string>): Promise<string> {
  let failure: string | undefined;
  const opener = spawn(program!, args, { env, cwd: '/', detached: true, stdio: 'ignore' });
  opener.on('error', (error) => (failure = error.message));
  opener.on('exit', (status) => (failure = status === 0 ? undefined : `${program} exited with status ${status}`));
  opener.unref();
  const pidFile = join(dirname(script), 'pid');
  for (let waitedMs = 0; !existsSync(pidFile);) {
    if (failure !== undefined || waitedMs > OPEN_TIMEOUT_MS) throw new Error(failure ?? `${program} opened no window`);
    const pausedAt = performance.now();
    await sleep(POLL_MS);
    waitedMs += Math.min(performance.now() - pausedAt, MAX_COUNTED_PAUSE_MS);
  }
  return readFileSync(pidFile, 'utf8').trim();
}

async function open(host: HostApi, request: PaneRequest): Promise<OpenedPane> {
  const terminal = findTerminal(request.env);
  const placements = (['tab', 'window'] as const).filter((way) => terminal[way] && (request.placement ?? way) === way);
  const script = writeScript(host, request);
  let failure: unknown = new Error(`${terminal.name} cannot open a ${request.placement}`);
  for (const placement of placements) {
    try {
      const pid = await launch(terminal[placement]!(script), script, request.env);
      return { paneRef: basename(dirname(script)), placement, handle: { script, pid } };
    } catch (error) {
      failure = error;
    }
  }
  rmSync(dirname(script), { recursive: true, force: true });
  throw failure;
}

/** The process group of the pane's script, if that still runs. Its arguments tell, since its pid may be another's by now. */
async function groupOf({ handle }: OpenedPane): Promise<number | undefined> {
  const listing = await promisify(execFile)('/bin/ps', ['-ww', '-o', 'pgid=,args=', '-p', handle!.pid!]).catch(
    () => undefined,
  );
  return listing?.stdout.includes(handle!.script!) ? Number.parseInt(listing.stdout) : undefined;
}

/** When the group ends, the terminal closes the window. On macOS its leader may be `login`, and not the script. */
async function close(pane: OpenedPane): Promise<void> {
  const group = await groupOf(pane);
  if (group !== undefined) process.kill(-group, 'SIGHUP');
}

const plugin: DisplayPlugin = (host: HostApi): Display => ({
  probe,
  open: (request) => open(host, request),
  isOpen: async (pane) => (await groupOf(pane)) !== undefined,
  close,
});

export default plugin;
