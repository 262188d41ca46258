// Run by main.js, on the installs that it has made.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { requireVendors, sandbox } from '../support/sandbox.js';
import { packForOffline } from '../support/tarball.js';
import { route, routesIn } from './routes.js';
import { once } from 'node:events';
import { withPlans } from '../support/plans.js';
import { sees, startUi, visit } from '../support/ui.js';
import { useBrowser } from '../support/browser.js';

const run = promisify(execFile);
const INSTALLS = process.env.CREW_TEST_INSTALLS ?? assert.fail('run `npm run test:install`');

const ROUTES = routesIn(INSTALLS);
const [tarball, git] = ROUTES;

/** The files that came in the package, without those of other people's packages. */
function filesOf({ root }) {
  return readdirSync(root, { recursive: true })
    .filter((file) => !/^node_modules\/(?!@crewd\/)/.test(file) && lstatSync(join(root, file)).isFile())
    .toSorted((a, b) => a.localeCompare(b));
}

async function assertAnswers(crewd, vendor = 'claude') {
  const box = await sandbox({ crewd, vendors: [vendor], script: { 'Say hello': { text: 'Hello from afar.' } } });
  box.configure({ adapters: { [vendor]: { delivery: 'channel' } } });
  const { status, stdout, stderr } = await box.crewd(['run', vendor, 'Say hello']);
  assert.deepEqual([status, stdout], [0, 'Hello from afar.\n'], stderr);
}

for (const { scope, source, where, crewd, root } of ROUTES) {
  describe(`a ${scope} ${source} install`, () => {
    requireVendors();
    const newProfile = useBrowser();

    it('is a copy, in which npm finds nothing missing', async () => {
      assert.ok(lstatSync(root).isDirectory());
      const { stdout } = await run('npm', ['ls', ...where, '--all']);
      assert.match(stdout, /@crewd\/protocol@/);
      assert.doesNotMatch(stdout, /typescript|esbuild|extraneous/);
    });

    it("has made node-pty's macOS helpers executable, which a user may not after `sudo npm install`", () => {
      const { resolve } = createRequire(join(root, 'package.json'));
      for (const architecture of ['arm64', 'x64'])
        assert.equal(lstatSync(resolve(`node-pty/prebuilds/darwin-${architecture}/spawn-helper`)).mode & 0o777, 0o755);
    });

    it('answers `crewd run` with a real vendor', () => assertAnswers(crewd));

    it("has all that Codex's wrapper imports", () => assertAnswers(crewd, 'codex'));

    it('proves every built-in adapter with `crewd adapters`', async () => {
      const reports = await (await sandbox({ crewd })).json('adapters');
      assert.deepEqual(
        reports.map(({ adapter, passed }) => [adapter, passed]),
        ['claude-tui', 'codex-tui', 'copilot-tui', 'ompRpc-tui', 'gemini-tui', 'opencode-tui', 'cline-tui'].map(
          (adapter) => [adapter, true],
        ),
      );
    });

    it('serves the dashboard and all that its page names', async () => {
      const box = await sandbox({ crewd });
      box.configure({ dashboard: { enabled: true, port: 0 } });
      const url = new URL((await box.json('dashboard')).url);
      const headers = { cookie: `crew_dashboard=${url.searchParams.get('token')}` };
      const page = await (await fetch(url.origin, { headers })).text();
      const named = [...page.matchAll(/(?:src|href)="\/?([^"]+)"/g)].map(([, name]) => name);
      assert.ok(named.includes('main.js'), page);
      for (const name of named) {
        const served = await (await fetch(new URL(name, url.origin), { headers })).text();
        assert.equal(served, readFileSync(join(root, 'host/bundle/dashboard', name), 'utf8'));
      }
    });

    it('lands a plan, which `crewd ui` then shows', async () => {
      const box = withPlans(await sandbox({ crewd }));
      const task = (id, after) => ({ id, after, prompt: JSON.stringify([{ run: `ls > ${id}` }]) });
      const plan = { defaults: { adapter: 'standIn' }, tasks: [task('first'), task('second', ['first'])] };
      await box.json('plan run', box.write('../units.json', JSON.stringify(plan)));
      assert.match(box.onBranch('second'), /^first$/m);
      const { child, url } = await startUi(Object.assign(box, { servers: [] }));
      try {
        await sees(await visit(await newProfile(), url), 'tbody tr', /(?<!un)landed/);
      } finally {
        child.kill();
        await once(child, 'close');
      }
    });

    it('gives omp an extension that starts the installed daemon', async () => {
      const box = await sandbox({ crewd, vendors: ['omp'] });
      const extension = (await box.crewd(['extension', 'path'])).stdout.trim();
      assert.equal(extension, join(root, 'extension'));
      const omp = run('omp', ['--extension', extension, '--print', '/crew health'], {
        cwd: box.repository,
        env: box.env,
      });
      omp.child.stdin.end();
      assert.match((await omp).stdout, /^Crew runtime: running\nProtocol: .*healthy: true/);
      const { stdout } = await run('ps', ['-ww', '-o', 'command=', '-p', box.daemonPid()]);
      assert.ok(stdout.includes(root), stdout);
    });
  });
}

describe('the package', () => {
  it('has the same files from git as from a tarball', () => {
    assert.deepEqual(filesOf(git), filesOf(tarball));
  });

  it('has every file that its manual links to', () => {
    const pages = filesOf(tarball).filter((file) => file.endsWith('.md') && !file.startsWith('node_modules'));
    const links = pages.flatMap((page) =>
      [...readFileSync(join(tarball.root, page), 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, target]) =>
        // A template's links are for the project that it becomes, in which Crew is a dependency.
        join(dirname(page), target).replace(/^host\/templates\/[\w-]+\/node_modules\/crewd\//, ''),
      ),
    );
    assert.ok(links.includes('docs/cli.md'));
    assert.deepEqual(
      links.filter((link) => !existsSync(join(tarball.root, link))),
      [],
    );
  });

  it('replaces an older version of itself', async () => {
    const box = await sandbox();
    const { where, crewd } = route(box.root, 'global', 'tarball');
    for (const version of ['7.0.0', '7.1.0']) {
      await run('npm', ['install', ...where, '--offline', await packForOffline(box.root, version)], { env: box.env });
      const { stdout } = await run(crewd[0], ['doctor'], { cwd: box.repository, env: box.env }).catch(
        (failed) => failed,
      );
      assert.match(stdout, new RegExp(`^ok +binary_integrity +crewd ${version} `, 'm'));
      assert.match(stdout, /^ok +native_modules /m);
    }
  });
});

describe('a local install with --ignore-scripts', () => {
  requireVendors();

  it('names the missing native modules in `doctor` and the first run, with a remedy that works', async () => {
    const { prefix: project, crewd } = route(INSTALLS, 'local', 'unbuilt');
    const box = await sandbox({ crewd, vendors: ['claude'] });
    const [doctor, first] = [await box.crewd(['doctor']), await box.crewd(['run', 'claude', 'Say hello'])];
    const remedy = /Run `(npm rebuild .+?)` in (\S+)\. /;
    for (const { status, stdout, stderr } of [doctor, first]) {
      assert.equal(status, 1);
      assert.match(stdout + stderr, /the native module better-sqlite3 does not load/);
      // node-pty comes with binaries for other systems.
      if (process.platform === 'linux') assert.match(stdout + stderr, /the native module node-pty does not load/);
      assert.equal(remedy.exec(stdout + stderr)?.[2], project);
    }

    const [, command, cwd] = remedy.exec(first.stderr);
    // As for a user whose npm config turned the scripts off.
    await run('sh', ['-c', command], { cwd, env: { ...process.env, npm_config_ignore_scripts: 'true' } });
    await assertAnswers(crewd);
  });
});
