import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readlinkSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from './sandbox.js';

const run = promisify(execFile);

/** The commit that released format 1. */
const FIRST_RELEASE = 'f152705';

/** Builds that commit in an empty directory, from git's history and with this checkout's third-party packages. */
export async function buildFirstRelease(directory) {
  const archive = join(directory, 'source.tar');
  await run('git', ['archive', `--output=${archive}`, FIRST_RELEASE], { cwd: ROOT });
  await run('tar', ['-xf', archive], { cwd: directory });
  const [ours, theirs] = [ROOT, directory].map((root) => join(root, 'node_modules'));
  mkdirSync(join(theirs, '@crewd'), { recursive: true });
  for (const name of readdirSync(ours).filter((each) => each !== '@crewd'))
    symlinkSync(join(ours, name), join(theirs, name));
  // These links are relative, so they lead to the release's own packages.
  for (const name of readdirSync(join(ours, '@crewd')))
    symlinkSync(readlinkSync(join(ours, '@crewd', name)), join(theirs, '@crewd', name));
  await run('npm', ['run', '--silent', 'build'], { cwd: directory });
}
