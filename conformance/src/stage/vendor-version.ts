import { execFile } from 'node:child_process';
import { killAfter } from '@crewd/protocol';
import type { Venue } from './venue.js';

const TIMEOUT_MS = 30_000;

/** What the vendor prints for its `versionArgs`; nothing if that fails. */
export function printedVersion({ site, versionCommand: [program, ...args] }: Venue): Promise<string> {
  const options = { cwd: site.repository, env: site.env };
  return new Promise((resolve) => {
    const child = execFile(program, args, options, (error, stdout) => resolve(error ? '' : stdout));
    child.stdin?.end();
    killAfter(TIMEOUT_MS, child);
  });
}
