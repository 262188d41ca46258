// @ts-check
// Runs `npm ci` in each directory given, unless it already ran there for this lock file and this Node.
// Plain JavaScript with no dependencies, because it runs before anything is installed or compiled.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

/**
 * @param {string} directory
 * @returns {Promise<boolean>}
 */
async function install(directory) {
  const stamp = join(directory, 'node_modules/.crew-installed');
  const lock = readFileSync(join(directory, 'package-lock.json'));
  const wanted = createHash('sha256').update(lock).update(process.versions.modules).digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) return true;

  console.error(`Installing the packages of ${directory}. The first time takes a few minutes.`);
  const args = ['ci', '--prefix', directory, '--include=dev', '--no-audit', '--no-fund', '--loglevel=error'];
  // The caller builds next, so `prepare` need not.
  const env = { ...process.env, CREW_SKIP_PREPARE: '1' };
  const [status] = await once(spawn('npm', args, { cwd: directory, env, stdio: ['ignore', 2, 2] }), 'close');
  if (status === 0) writeFileSync(stamp, wanted);
  return status === 0;
}

// Side by side, since compiling SQLite keeps only one core busy.
const outcomes = await Promise.all(process.argv.slice(2).map((path) => install(resolve(path))));
if (outcomes.includes(false)) {
  console.error(
    'The install failed, for the reason above. If a native module did not build: it needs python3, make and g++.',
  );
  process.exit(1);
}
