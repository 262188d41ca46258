import { readdirSync, statSync, watch } from 'node:fs';
import type { FSWatcher } from 'node:fs';
import { basename, dirname, join } from 'node:path';

/** Reports that files may have changed. It is only a hint to read sooner: callers must also poll. */
export class FileWatcher {
  private readonly watchers = new Map<string, FSWatcher>();

  constructor(private readonly onChange: () => void) {}

  /**
   * Replaces the set of watched paths. Returns false if one cannot be watched yet, as when its directory is missing.
   */
  watchOnly(paths: readonly string[]): boolean {
    for (const path of this.watchers.keys()) if (!paths.includes(path)) this.drop(path);
    return paths.filter((path) => !this.watchers.has(path) && !this.add(path)).length === 0;
  }

  private add(path: string): boolean {
    try {
      // Watches the directory, because the file may not exist yet and may be replaced.
      const watcher = watch(dirname(path), (_event, name) => {
        if (name === null || name === basename(path)) this.onChange();
      });
      this.watchers.set(
        path,
        watcher.on('error', () => this.drop(path)),
      );
      return true;
    } catch {
      return false;
    }
  }

  private drop(path: string): void {
    this.watchers.get(path)?.close();
    this.watchers.delete(path);
  }
}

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
