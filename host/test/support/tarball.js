import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { ROOT } from './sandbox.js';

const run = promisify(execFile);

/**
 * Packs the checkout, as it was last built, into `directory`, and gives the tarball's path. It needs no network.
 * `changes` replaces fields of the packed package.json, such as `{ version: '0.2.0' }`.
 */
export async function packCheckout(directory, changes = {}) {
  const stage = mkdtempSync(join(directory, 'pack-'));
  const edit = (file, fields) => {
    const path = join(stage, 'package', file);
    const manifest = { ...JSON.parse(readFileSync(path, 'utf8')), ...fields };
    writeFileSync(path, `${JSON.stringify(manifest, null, 2)}\n`);
    return manifest;
  };
  try {
    // A build would replace the bundle under the tests that are running.
    const env = { ...process.env, CREW_SKIP_PREPARE: '1' };
    const { stdout } = await run('npm', ['pack', '--silent', '--pack-destination', stage], { cwd: ROOT, env });
    await run('tar', ['-xzf', stdout.trim()], { cwd: stage });
    const { name, version } = edit('package.json', changes);
    // The extension warns of a daemon whose version is not its own.
    edit('extension/package.json', { version });
    const tarball = join(directory, `${name}-${version}.tgz`);
    await run('tar', ['-czf', tarball, 'package'], { cwd: stage });
    return tarball;
  } finally {
    rmSync(stage, { recursive: true, force: true });
  }
}

/**
 * A tarball of this version that npm installs in a second, with no registry and no compiler, into any prefix **below
 * `directory`**. It names no third-party package: Node finds the checkout's, through links in `directory/node_modules`.
 */
export function packForOffline(directory, version) {
  const { dependencies, bundleDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  for (const name of Object.keys(dependencies).filter((each) => !bundleDependencies.includes(each))) {
    const link = join(directory, 'node_modules', name);
    mkdirSync(dirname(link), { recursive: true });
    if (!existsSync(link)) symlinkSync(join(ROOT, 'node_modules', name), link);
    delete dependencies[name];
  }
  return packCheckout(directory, { version, dependencies });
}
