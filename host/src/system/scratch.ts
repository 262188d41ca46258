import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describeProcess } from './processes.js';

/** A 0700 directory that is named after this process. Those that dead processes left under that name are removed. */
export function scratchDirectoryIn(parent: string, name: string): string {
  for (const entry of readdirSync(parent).filter((each) => each.startsWith(name))) {
    const [, pid] = /^-(\d+)-\w{6}$/.exec(entry.slice(name.length)) ?? [];
    if (pid && !describeProcess(Number(pid))) rmSync(join(parent, entry), { recursive: true, force: true });
  }
  return mkdtempSync(join(parent, `${name}-${process.pid}-`));
}
