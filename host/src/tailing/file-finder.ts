import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

function namesIn(directory: string, pattern: string): string[] {
  if (!pattern.includes('*')) return [pattern];
  const literals = pattern.split('*').map((part) => part.replace(/\W/g, '\\$&'));
  const matcher = new RegExp(`^${literals.join('.*')}$`, 's');
  try {
    return readdirSync(directory).filter((name) => matcher.test(name));
  } catch {
    return [];
  }
}

function createdAt(path: string): number | undefined {
  try {
    const stats = statSync(path);
    return stats.isFile() ? stats.birthtimeMs : undefined;
  } catch {
    return undefined;
  }
}

/** The oldest file below a directory that matches a pattern, in which `*` is any part of one name. */
export function findOldest(directory: string, pattern: string): string | undefined {
  const paths = pattern
    .split('/')
    .reduce(
      (parents, step) => parents.flatMap((parent) => namesIn(parent, step).map((name) => join(parent, name))),
      [directory],
    );
  const files = paths.flatMap((path) => [createdAt(path) ?? []].flat().map((at) => ({ path, at })));
  return files.toSorted((a, b) => a.at - b.at || a.path.localeCompare(b.path))[0]?.path;
}
