import { existsSync, realpathSync } from 'node:fs';
import { isAbsolute, relative, resolve } from 'node:path';
import type { Invocation } from '../core/commands/invocation.js';
import { tell } from '../core/commands/output.js';
import { shellQuote } from '../system/commands.js';
import { isInside } from '../system/private-files.js';

/**
 * Gives `--dir` as a path from the top of the repository. It counts from the current directory if it exists there, and
 * otherwise from the top.
 */
export function chooseDirectory(invocation: Invocation): string | undefined {
  const [given, { repository }] = [invocation.text('--dir'), invocation.paths];
  const isImplied = !invocation.has('--repo') && !invocation.has('--project') && isInside(repository, process.cwd());
  const here = isImplied ? process.cwd() : repository;
  if (given === undefined) {
    if (here !== repository && !invocation.has('--continue'))
      tell(
        `crewd: the worker starts at the top of the repository; \`--dir .\` starts it in ${shellQuote(relative(repository, here))}`,
        'dim',
      );
    return undefined;
  }
  const path = resolve(here, given);
  if (existsSync(path)) return relative(repository, isAbsolute(given) ? realpathSync.native(path) : path) || '.';
  return isAbsolute(given) ? relative(repository, path) : given;
}
