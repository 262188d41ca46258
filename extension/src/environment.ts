import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

function readOrEmpty(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

/** Tells whether this process was started with a `NAME=value`, by the kernel's copy of its environment. */
function startedWith(): (assignment: string) => boolean {
  if (process.platform === 'linux') {
    const given = readOrEmpty('/proc/self/environ').split('\0');
    return (assignment) => given.includes(assignment);
  }
  // `ps` prints the variables after the arguments, with spaces between. In the C locale it would escape some values.
  const { stdout } = spawnSync('/bin/ps', ['eww', '-o', 'command=', '-p', String(process.pid)], {
    env: { LC_ALL: 'en_US.UTF-8' },
    encoding: 'utf8',
  }) as { stdout: string | null };
  const given = (stdout ?? '').replace(/\n$/, ' ');
  return (assignment) => given.includes(` ${assignment} `);
}

/** The variables that the directory's `.env` files may have set. omp also sets `PI_X` for an `OMP_X`. */
function mentionedIn(cwd: string): Set<string> {
  const files = readdirSync(cwd).filter((name) => name === '.env' || name.startsWith('.env.'));
  const names = files.flatMap((name) => readOrEmpty(join(cwd, name)).match(/\w+(?=["']?\s*[=:])/g) ?? []);
  return new Set(names.flatMap((name) => [name, name.replace(/^OMP_/, 'PI_')]));
}

/**
 * The environment that the person started omp with. omp and Bun add the working directory's `.env` files to theirs,
 * and a repository must not choose the daemon's program, its state or where a worker sends its keys.
 */
export function personalEnvironment(cwd: string): Record<string, string> {
  const mentioned = mentionedIn(cwd);
  const wasGiven = startedWith();
  // PATH and HOME are always set, so they are kept even if the kernel's copy cannot be read.
  const isPersonal = ([name, value]: [string, string | undefined]): boolean =>
    !mentioned.has(name) || wasGiven(`${name}=${value}`) || name === 'PATH' || name === 'HOME';
  return Object.fromEntries(Object.entries(process.env).filter(isPersonal)) as Record<string, string>;
}
