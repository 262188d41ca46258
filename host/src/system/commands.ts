import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { runCommand } from '@crewd/protocol';

/** Far more than removing a million files takes. */
const REMOVAL_TIMEOUT_MS = 30 * 60_000;

/** Removes a directory in another process. Node's own `rm` queues a callback for each file, which stalls the event loop. */
export async function removeTree(path: string): Promise<void> {
  // Some build caches make their directories read-only.
  const script = 'rm -rf -- "$0" 2>/dev/null || { chmod -R u+rwX "$0"; rm -rf -- "$0"; }';
  const { failure, output } = await runCommand(['/bin/sh', '-c', script, path], {
    cwd: '/',
    timeoutMs: REMOVAL_TIMEOUT_MS,
  });
  if (failure !== null) throw new Error(output.trim().split('\n').at(-1) || `rm failed: ${failure}`);
}

export function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Finds a program as a shell would, except that a relative PATH entry is skipped: a repository could fill it. */
export function findProgram(command: string, searchPath: string | undefined, cwd: string): string | undefined {
  if (command.includes('/')) return [resolve(cwd, command)].find(isExecutable);
  return (searchPath ?? '')
    .split(delimiter)
    .filter((directory) => isAbsolute(directory))
    .map((directory) => join(directory, command))
    .find(isExecutable);
}

export { shellQuote } from '@crewd/protocol';
