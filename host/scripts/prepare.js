// @ts-check
// npm's `prepare` step, which builds the package for `npm pack` and for an install from git.
// Plain JavaScript with no dependencies, because it runs before anything is installed or compiled.
import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = realpathSync(fileURLToPath(new URL('../..', import.meta.url)));
const { env } = process;

/** @param {string[]} args */
function npm(...args) {
  // Stdout stays clean for `npm pack`, which prints the tarball's name there.
  const { status } = spawnSync('npm', [...args, '--global=false', '--prefix', root], { stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(1);
}

/**
 * To prepare a git source, npm runs an install in a temporary clone. That one inherits `--global`, so it links the clone
 * into the prefix, and the real install would then unpack through a link whose target is about to be deleted.
 */
function unlinkTemporaryClone() {
  if (!env['_PACOTE_NO_PREPARE_'] || env.npm_config_global !== 'true' || !env.npm_config_global_prefix) return;
  const installed = join(env.npm_config_global_prefix, 'lib/node_modules/crewd');
  if (!lstatSync(installed, { throwIfNoEntry: false })?.isSymbolicLink() || realpathSync(installed) !== root) return;
  unlinkSync(installed);
  mkdirSync(installed);
}

// An installed copy has no sources, and npm prepares that too when it is linked or packed.
if (!env.CREW_SKIP_PREPARE && existsSync(join(root, 'host/src'))) {
  unlinkTemporaryClone();
  if (!existsSync(join(root, 'node_modules/typescript'))) {
    env.CREW_SKIP_PREPARE = '1';
    // npm passes a global install's flag on, and refuses it in a project.
    delete env.npm_config_allow_scripts;
    // The build loads no native module, so none is compiled for it.
    npm('ci', '--include=dev', '--install-links=false', '--ignore-scripts', '--no-audit', '--no-fund');
  }
  npm('run', '--silent', 'build');
}
