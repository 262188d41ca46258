// A process loads its release's code as it needs it, so the release must stay for as long as the process does.
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeProcess, findByArgument } from '../../system/processes.js';

const USERS = 'users';

/** Records this process as a user of the staged release at `root`. */
export function registerUser(root: string): void {
  const file = join(root, '../..', USERS, String(process.pid));
  try {
    mkdirSync(join(file, '..'), { recursive: true });
    writeFileSync(file, '');
    process.once('exit', () => rmSync(file, { force: true }));
  } catch {
    // A full or read-only disk must not keep a command from running.
  }
}

/**
 * Whether a live process uses a release. A keeper does not register, so it is found by its command line; its worker's
 * hooks, tools and adapter are in that release.
 */
export function hasUsers(directory: string): boolean {
  const registered = existsSync(join(directory, USERS)) ? readdirSync(join(directory, USERS)) : [];
  return (
    registered.some((pid) => describeProcess(Number(pid))?.zombie === false) ||
    findByArgument(`${directory}/`).length > 0
  );
}
