import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock } from '@crewd/protocol';

const POLL_MS = 10;
const MS_A_TICK = 10;
/** SIGKILL cannot end a process that is stuck in the kernel, or one that belongs to another user. */
const KILL_TIMEOUT_MS = 2_000;

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** The session on Linux. On macOS the process group, which is the nearest that `ps` tells. */
  session: number;
  zombie: boolean;
  /** Tells this process from a later one with the same pid. */
  startTime: string;
  /** Known on Linux only. */
  cpuMs?: number;
}

function readProc(pid: number): ProcessInfo | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
    // The command name before ")" may itself hold spaces and parentheses.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    const [state, parent, , session] = fields;
    const cpuMs = (Number(fields[11]) + Number(fields[12])) * MS_A_TICK;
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

function readPs(selection: string[]): ProcessInfo[] {
  const ps = spawnSync('/bin/ps', [...selection, '-o', 'pid=,ppid=,pgid=,stat=,lstart='], { encoding: 'utf8' });
  return [...ps.stdout.matchAll(/^\s*(\d+)\s+(\d+)\s+(\d+)\s+(\S+)\s+(.+)$/gm)]
    .map(([, pid, parent, group, state, startTime]) => ({
      pid: Number(pid),
      parent: Number(parent),
      session: Number(group),
      zombie: state!.startsWith('Z'),
      startTime: startTime!.trim(),
    }))
    .filter(({ pid }) => pid !== ps.pid);
}

export function describeProcess(pid: number): ProcessInfo | undefined {
  return process.platform === 'linux' ? readProc(pid) : readPs(['-p', String(pid)])[0];
}

export function listProcesses(): ProcessInfo[] {
  if (process.platform !== 'linux') return readPs(['-ax']);
  return readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? (readProc(Number(name)) ?? []) : []));
}

function commandLineOf(pid: number): string {
  try {
    if (process.platform === 'linux') return readFileSync(`/proc/${pid}/cmdline`, 'utf8');
    return spawnSync('/bin/ps', ['-ww', '-o', 'command=', '-p', String(pid)], { encoding: 'utf8' }).stdout;
  } catch {
    return '';
  }
}

/** The processes that have this text in their command line. */
export function findByArgument(text: string): number[] {
  return listProcesses().flatMap(({ pid }) => (commandLineOf(pid).includes(text) ? pid : []));
}

export function cpuMsOfSession(leader: number): number {
  return listProcesses().reduce((sum, { session, cpuMs = 0 }) => sum + (session === leader ? cpuMs : 0), 0);
}

export function identify(pid: number): Pick<ProcessInfo, 'pid' | 'startTime'> {
  return { pid, startTime: describeProcess(pid)?.startTime ?? '' };
}

export function isRunning({ pid, startTime }: Pick<ProcessInfo, 'pid' | 'startTime'>): boolean {
  const found = describeProcess(pid);
  return found?.startTime === startTime && !found.zombie;
}

/** The process itself, then its parent, and so on up. */
export function* lineageOf(pid: number): Generator<ProcessInfo> {
  for (let found = describeProcess(pid); found; found = found.parent > 0 ? describeProcess(found.parent) : undefined) {
    yield found;
  }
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
      // It ended since the scan.
    }
  }
}

/** Sends SIGTERM to whole process trees, and SIGKILL to what is left after `graceMs`. */
export async function endTrees(isRoot: (candidate: ProcessInfo) => boolean, graceMs: number): Promise<void> {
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
