import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock, CrewError, systemCodeOf } from '@crewd/protocol';

const PS = '/bin/ps';
/** The suffix that marks a start time as read from `ps` in UTC. */
const IN_UTC = ' UTC';
const POLL_MS = 10;
const MS_PER_TICK = 10;
/**
 * How long to wait after SIGKILL, which cannot end a process that is stuck in the kernel or belongs to another user.
 */
const KILL_TIMEOUT_MS = 2_000;

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** The session id on Linux. On macOS the process group, which is the closest that `ps` reports. */
  session: number;
  zombie: boolean;
  /** Tells this process from a later one with the same pid. */
  startTime: string;
  cpuMs: number;
}

export type ProcessIdentity = Pick<ProcessInfo, 'pid' | 'startTime'>;

function readProc(pid: number): ProcessInfo | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    // The command name before ")" may itself hold spaces and parentheses.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, parent, , session] = fields;
    const cpuMs = (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK;
    return {
      pid,
      parent: Number(parent),
      session: Number(session),
      zombie: state === 'Z',
      startTime: fields[19]!,
      cpuMs,
    };
  } catch {
    return undefined;
  }
}

/** The lines that `ps` prints, except the one about itself. Each must begin with a pid. */
function runPs(args: string[], env: Record<string, string>): string[] {
  const ps = spawnSync(PS, args, { env, encoding: 'utf8', maxBuffer: Infinity });
  // Throws instead of returning no lines, which would read as "that process has ended" and make Crew clean up live
  // workers.
  if (ps.error || ps.signal) {
    throw new CrewError(
      `cannot run ${PS}, which Crew needs to tell its processes apart: ${systemCodeOf(ps.error) ?? ps.signal}`,
      "A sandbox, such as an agent's, may forbid it. Start the daemon from a terminal of your own, with `crewd runs`.",
    );
  }
  return ps.stdout.split('\n').filter((line) => line !== '' && Number.parseInt(line) !== ps.pid);
}

/** macOS prints minutes and seconds with a fraction. Other systems print hours too. */
function parseCpuMs(time: string): number {
  return Math.round(time.split(':').reduce((sum, part) => sum * 60 + Number.parseFloat(part), 0) * 1000);
}

function readPs(selection: string[]): ProcessInfo[] {
  // Fixes the locale and the time zone. `ps` formats a start time in the caller's, which differ between processes and
  // over time.
  const lines = runPs([...selection, '-o', 'pid=,ppid=,pgid=,stat=,time=,lstart='], { LC_ALL: 'C', TZ: 'UTC0' });
  return lines.map((line) => {
    const [pid, parent, group, state, cpuTime, ...date] = line.trim().split(/\s+/);
    return {
      pid: Number(pid),
      parent: Number(parent),
      session: Number(group),
      zombie: state!.startsWith('Z'),
      startTime: date.join(' ') + IN_UTC,
      cpuMs: parseCpuMs(cpuTime!),
    };
  });
}

export function describeProcess(pid: number): ProcessInfo | undefined {
  return process.platform === 'linux' ? readProc(pid) : readPs(['-p', String(pid)])[0];
}

export function listProcesses(): ProcessInfo[] {
  if (process.platform !== 'linux') return readPs(['-ax']);
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? (readProc(Number(name)) ?? []) : []));
}

function readCommandLine(pid: number): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
  } catch {
    return '';
  }
}

/** The processes that have this text in their command line. */
export function findByArgument(text: string): number[] {
  if (process.platform === 'linux')
    return listProcesses().flatMap(({ pid }) => (readCommandLine(pid).includes(text) ? pid : []));
  // Uses a UTF-8 locale that every Mac has, because in the C locale `ps` escapes non-ASCII characters.
  const lines = runPs(['-axww', '-o', 'pid=,command='], { LC_ALL: 'en_US.UTF-8' });
  return lines.flatMap((line) => (line.includes(text) ? Number.parseInt(line) : []));
}

export function cpuMsOfSession(leader: number): number {
  return listProcesses().reduce((sum, { session, cpuMs }) => sum + (session === leader ? cpuMs : 0), 0);
}

export function identify(pid: number): ProcessIdentity {
  return { pid, startTime: describeProcess(pid)?.startTime ?? '' };
}

/** Whether `found` is the process that was identified as `known`, and not a later one with its pid. */
export function isSameProcess(found: ProcessInfo, { pid, startTime }: ProcessIdentity): boolean {
  if (found.pid !== pid) return false;
  if (process.platform === 'linux' || startTime.endsWith(IN_UTC)) return found.startTime === startTime;
  // A keeper of release 0.1.0 asked `ps` with no environment, and so got the machine's own time zone.
  const [line] = runPs(['-p', String(pid), '-o', 'pid=,lstart='], {});
  return line?.replace(/\d+/, '').trim() === startTime;
}

export function isRunning(known: ProcessIdentity): boolean {
  const found = describeProcess(known.pid);
  return found !== undefined && !found.zombie && isSameProcess(found, known);
}

/** Yields the process, then its parent, and so on up to the root. */
export function* processAndAncestors(pid: number): Generator<ProcessInfo> {
  // Lists all processes once where that needs `ps`, instead of running it for each ancestor.
  const listed = process.platform === 'linux' ? undefined : new Map(listProcesses().map((each) => [each.pid, each]));
  const describe = (wanted: number): ProcessInfo | undefined => (listed ? listed.get(wanted) : readProc(wanted));
  for (let found = describe(pid); found; found = found.parent > 0 ? describe(found.parent) : undefined) yield found;
}

/** The live processes that `isRoot` picks, and all their descendants. */
function findTrees(isRoot: (candidate: ProcessInfo) => boolean): ProcessInfo[] {
  const all = listProcesses();
  const tree = new Set(all.filter(isRoot));
  for (const { pid } of tree) for (const other of all) if (other.parent === pid) tree.add(other);
  return [...tree].filter(({ zombie }) => !zombie);
}

function signalAll(processes: ProcessInfo[], signal: NodeJS.Signals): void {
  for (const { pid } of processes) {
    try {
      process.kill(pid, signal);
    } catch {
      // The process has ended since the scan.
    }
  }
}

/** Sends SIGTERM to whole process trees, and SIGKILL to what is left after `graceMs`. */
export async function killProcessTrees(isRoot: (candidate: ProcessInfo) => boolean, graceMs: number): Promise<void> {
  // A process whose parent ends may be handed to init, so remember each one that was seen.
  const seen = new Map<number, string>();
  const scan = (): ProcessInfo[] => {
    const found = findTrees((candidate) => isRoot(candidate) || seen.get(candidate.pid) === candidate.startTime);
    for (const { pid, startTime } of found) seen.set(pid, startTime);
    return found;
  };
  const killAt = clock.now() + graceMs;
  signalAll(scan(), 'SIGTERM');
  for (let left = scan(); left.length > 0 && clock.now() < killAt + KILL_TIMEOUT_MS; left = scan()) {
    if (clock.now() >= killAt) signalAll(left, 'SIGKILL');
    await sleep(POLL_MS);
  }
}
