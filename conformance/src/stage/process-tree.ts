import { execFile } from 'node:child_process';

/** Each live process with its parent. A zombie has ended, whoever has yet to collect it. */
async function listProcesses(selection: string[]): Promise<[pid: number, parent: number][]> {
  const listing = await new Promise<string>((resolve) =>
    execFile('ps', [...selection, '-o', 'pid=,ppid=,stat='], (_error, stdout) => resolve(stdout)),
  );
  return [...listing.matchAll(/(\d+) +(\d+) +[^Z ]/g)].map(([, pid, parent]) => [Number(pid), Number(parent)]);
}

/** A process and its descendants. Where there is no `ps`, the process alone. */
export async function processTree(root: number): Promise<number[]> {
  const processes = await listProcesses(['-A']);
  const tree = new Set([root]);
  for (const member of tree) for (const [pid, parent] of processes) if (parent === member) tree.add(pid);
  return [...tree];
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

export async function survivorsOf(pids: number[]): Promise<number[]> {
  const left = pids.filter(exists);
  return left.length === 0 ? [] : (await listProcesses(['-p', left.join()])).map(([pid]) => pid);
}
