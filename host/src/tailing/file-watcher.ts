import { watch } from 'node:fs';
import type { FSWatcher } from 'node:fs';
import { basename, dirname } from 'node:path';

/** Says when some files may have changed. It is only a hint to read sooner: callers also look on a timer. */
export class FileWatcher {
  private readonly watchers = new Map<string, FSWatcher>();

  constructor(private readonly onChange: () => void) {}

  /** Watches exactly these. False if one cannot be watched yet, as when its directory does not exist. */
  watchOnly(paths: readonly string[]): boolean {
    for (const path of this.watchers.keys()) if (!paths.includes(path)) this.drop(path);
    return paths.filter((path) => !this.watchers.has(path) && !this.add(path)).length === 0;
  }

  private add(path: string): boolean {
    try {
      // The directory, because the file may not exist yet and may be replaced.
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
