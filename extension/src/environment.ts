import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

function readOrEmpty(file: string): string {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return '';
  }
}

/**
 * The environment that the person started omp with. omp and Bun add the working directory's `.env` files to theirs,
 * and a repository must not choose the daemon's program, its state or where a worker sends its keys.
 */
export function personalEnvironment(cwd: string): Record<string, string> {
  const files = readdirSync(cwd).filter((name) => name === '.env' || name.startsWith('.env.'));
  const mentioned = new Set(files.flatMap((name) => readOrEmpty(join(cwd, name)).match(/\w+(?=["']?\s*[=:])/g) ?? []));
  // Only Linux still has the environment as it was given. Elsewhere these two, which are always set, are kept.
  const given = readOrEmpty('/proc/self/environ').split('\0');
  const isPersonal = ([name, value]: [string, string | undefined]): boolean =>
    !mentioned.has(name) || given.includes(`${name}=${value}`) || name === 'PATH' || name === 'HOME';
  return Object.fromEntries(Object.entries(process.env).filter(isPersonal)) as Record<string, string>;
}
