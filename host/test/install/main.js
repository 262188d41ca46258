// `npm run test:install`. npm needs its registry and vendors must have no network, so this installs first, and then runs
// checks.js with loopback only.
//
// node-pty is really compiled. better-sqlite3 would take 80 s for each install, so its install script is handed the
// checkout's binary as a local prebuild: the script runs, and neither its download nor its compiler does.
import { execFile, execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { runInForeground } from '@crewd/conformance';
import { ROOT } from '../support/sandbox.js';
import { packCheckout } from '../support/tarball.js';
import { route, routesIn } from './routes.js';

const NATIVE = ['better-sqlite3', 'koffi', 'node-pty'];
const TIMEOUT_MS = 600_000;
const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'crew-install-')));
const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, encoding: 'utf8', stdio: ['ignore', 'pipe', 'inherit'], timeout: TIMEOUT_MS });

function directory(name) {
  mkdirSync(join(scratch, name));
  return join(scratch, name);
}

function offerSqlitePrebuild() {
  const sqlite = join(ROOT, 'node_modules/better-sqlite3');
  const { version } = JSON.parse(readFileSync(join(sqlite, 'package.json'), 'utf8'));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  const prebuilds = directory('prebuilds');
  run(sqlite, 'tar', '-czf', join(prebuilds, name), 'build/Release/better_sqlite3.node');
  process.env.npm_config_better_sqlite3_local_prebuilds = prebuilds;
}

/** A repository of the working tree, so that changes are tested before they are committed. */
function gitUrl() {
  const repository = directory('repository');
  const files = run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0');
  for (const file of files.filter((name) => name && existsSync(join(ROOT, name))))
    cpSync(join(ROOT, file), join(repository, file));
  const git = (...args) =>
    run(repository, 'git', '-c', 'user.name=Crew', '-c', 'user.email=a@example.invalid', ...args);
  git('init', '--quiet');
  git('add', '.');
  git('commit', '--quiet', '--no-gpg-sign', '--no-verify', '--message', 'Copy the working tree');
  return `git+${pathToFileURL(repository).href}`;
}

/** With the flags that docs/install.md gives for npm 12. Older ones do without them. */
async function install({ scope, source, prefix, where }, spec, ...flags) {
  const started = Date.now();
  mkdirSync(prefix);
  const allowed = [...NATIVE, ...(source === 'git' ? [spec] : [])];
  if (source === 'git') flags.push('--allow-git=all');
  if (scope === 'global') flags.push(`--allow-scripts=${allowed.join(',')}`);
  else {
    const allowScripts = Object.fromEntries(allowed.map((name) => [name, true]));
    writeFileSync(join(prefix, 'package.json'), JSON.stringify({ private: true, allowScripts }));
  }
  flags.push('--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error');
  await promisify(execFile)('npm', ['install', ...where, ...flags, spec], { cwd: prefix, timeout: TIMEOUT_MS });
  console.log(`Installed ${basename(prefix)} in ${Math.round((Date.now() - started) / 1000)} s`);
}

try {
  // What `npm run` says of the checkout must not reach a user's install.
  for (const name of ['local_prefix', 'global_prefix', 'prefix']) delete process.env[`npm_config_${name}`];
  process.env.PATH = process.env.PATH.split(':')
    .filter((entry) => !entry.endsWith('node_modules/.bin'))
    .join(':');
  offerSqlitePrebuild();
  const specs = { tarball: await packCheckout(scratch), git: gitUrl() };
  await Promise.all([
    ...routesIn(scratch).map((each) => install(each, specs[each.source])),
    install(route(scratch, 'local', 'unbuilt'), specs.tarball, '--ignore-scripts'),
  ]);

  process.env.CREW_TEST_INSTALLS = scratch;
  process.exitCode = await runInForeground([
    process.execPath,
    join(ROOT, 'conformance/dist/offline/main.js'),
    join(ROOT, 'node_modules/.bin/mocha'),
    join(ROOT, 'host/test/install/checks.js'),
    ...process.argv.slice(2),
  ]);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
