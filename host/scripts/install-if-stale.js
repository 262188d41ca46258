// @ts-check
// Runs `npm ci` in each directory given, unless it already ran there for this lock file and this Node.
// Plain JavaScript with no dependencies, because it runs before anything is installed or compiled.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

for (const directory of process.argv.slice(2).map((path) => resolve(path))) {
  const stamp = join(directory, 'node_modules/.crew-installed');
  const lock = readFileSync(join(directory, 'package-lock.json'));
  const wanted = createHash('sha256').update(lock).update(process.versions.modules).digest('hex');
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === wanted) continue;

  console.error(`Installing the packages of ${directory}. The first time takes a few minutes.`);
  const args = ['ci', '--prefix', directory, '--include=dev', '--no-audit', '--no-fund', '--loglevel=error'];
  // The caller builds next, so `prepare` need not.
  const env = { ...process.env, CREW_SKIP_PREPARE: '1' };
  const { status } = spawnSync('npm', args, { cwd: directory, env, stdio: ['ignore', 2, 2] });
  if (status !== 0) {
    console.error(
      'The install failed, for the reason above. If a native module did not build: it needs python3, make and g++.',
    );
    process.exit(1);
  }
  writeFileSync(stamp, wanted);
}
