// Follows each guide in docs/guides as a reader would: saves the files that it shows, and runs its commands.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { serveGitHub } from './support/github.js';
import { requireProgram, requireVendors, ROOT, sandbox, until } from './support/sandbox.js';
import { requireSshd, sshHost } from './support/sshd.js';

const GUIDES = join(ROOT, 'docs/guides');

/** A guide as one shell script. A block that is not `sh` is a file, whose path ends the sentence before it. */
function scriptIn(guide) {
  const blocks = readFileSync(join(GUIDES, guide), 'utf8').matchAll(/(?:`(\S+)`:\n\n)?```(\w+)\n([^]*?)```/g);
  return Array.from(blocks, ([, path, language, text]) => {
    if (language === 'sh') return text;
    assert.ok(path, `${guide} does not say where to save ${text}`);
    return `mkdir -p "$(dirname ${path})"\ncat > ${path} <<'END'\n${text}END\n`;
  }).join('');
}

/** Rejects if any command fails. */
function follow(box, guide) {
  const options = { cwd: box.repository, env: box.envWithCrewd() };
  return promisify(execFile)('bash', ['-eo', 'pipefail', '-c', scriptIn(guide)], options);
}

/** The replies of a worker that asks Crew where its workspace is, and writes a file there. */
function writing(name) {
  const write = (tools, [task]) => {
    const [, workspace] = /"workspacePath":"([^"]+)"/.exec(task.replaceAll('\\"', '"'));
    return { tool: tools.write(join(workspace, name), `// ${name}\n`) };
  };
  return [(tools) => ({ tool: tools.workerTool('crew_task', {}) }), write, () => ({ text: `I wrote ${name}.` })];
}

function reviewing(verdict, findings) {
  return [(tools) => ({ tool: tools.workerTool('crew_review', { verdict, findings }) }), () => ({ text: 'Done.' })];
}

/** The first scene whose cue is in the prompt is played. */
const SCENES = [
  [/^Review [^]*parser\.test\.js \(added\)/m, 'codex', reviewing('approve')],
  [/^Review /m, 'codex', reviewing('reject', 'The parser has no test.')],
  [/List the faults[^]*\+\/\/ units\.js/, 'codex', [() => ({ text: 'The unit has no test.' })]],
  [/The unit has no test/, 'claude', writing('units.test.js')],
  [/The parser has no test/, 'claude', writing('parser.test.js')],
  [/Add a fortnight unit/, 'claude', writing('units.js')],
  [/Parse numbers/, 'claude', writing('parser.js')],
  [/Document the unit/, 'claude', writing('USAGE.md')],
  [/Add a changelog/, 'claude', writing('CHANGELOG.md')],
  [/Publish the package/, 'claude', [(tools) => ({ tool: tools.shell('npm publish --dry-run') })]],
];

function scriptFor(boxOf) {
  return ({ prompt, step, toolResults }) => {
    const [, vendor, replies] = SCENES.find(([cue]) => cue.test(prompt)) ?? [];
    if (!replies) return { text: 'The script has no reply to that prompt.' };
    return (replies[step] ?? replies.at(-1))(boxOf().toolsOf(vendor), toolResults);
  };
}

/** A repository whose `npm test` passes, and adds a line to `~/checks` each time. */
async function project(vendors = ['claude']) {
  const box = await sandbox({ vendors, script: scriptFor(() => box) });
  box.write('package.json', JSON.stringify({ scripts: { test: 'echo passed >> ~/checks' } }));
  box.git('add', '.');
  box.git('commit', '-m', 'Add the tests');
  return box;
}

const checksIn = (box) => readFileSync(join(box.home, 'checks'), 'utf8').match(/passed/g).length;
const addedBy = (box, ...range) =>
  box
    .git('diff', '--name-only', ...range)
    .trim()
    .split('\n');

describe('the guides', () => {
  it('each have a test here', () => {
    const source = readFileSync(new URL(import.meta.url), 'utf8');
    assert.deepEqual(
      readdirSync(GUIDES).filter((guide) => !source.includes(`follow(box, '${guide}')`)),
      [],
    );
  });

  describe('with the real vendors', () => {
    requireVendors();

    it('have one agent review another, by hand and in a plan', async () => {
      const box = await project(['claude', 'codex']);
      const { stdout, stderr } = await follow(box, 'review.md');
      assert.match(stdout, /^The unit has no test\.$/m);
      assert.deepEqual(addedBy(box, 'main~', 'main'), ['units.js', 'units.test.js']);
      assert.match(stderr, /its reviewer rejected it: The parser has no test/);
      assert.deepEqual(addedBy(box, 'main', 'crew/reviewed'), ['parser.js', 'parser.test.js']);
    });

    it('help a worker that asks, one that hangs and one that died', async () => {
      const box = await project();
      box.useStandIn();
      const start = (name, ...steps) => box.startStandIn(steps, { name, workspaceMode: 'isolated' });
      const deps = await start('deps', { ask: 'to install' });
      const slow = await start('slow', { run: 'echo half > half' }, { mark: 'hanging' }, { until: 'never' });
      const crashed = await start('crashed', { run: 'echo kept > kept' }, { exit: 3 });
      await box.attention(deps, 'approval');
      await until('one hangs', () => readdirSync(box.home).includes('hanging'));
      await box.runWhen(slow, 'it is at work', ({ state }) => state === 'working');
      await box.runWhen(crashed, 'it has failed', ({ state }) => state === 'failed');

      const { stdout } = await follow(box, 'stuck-worker.md');
      assert.match(stdout, /needs you .*deps[^]*working .*slow[^]*failed .*crashed/);
      assert.match(stdout, /^decision: approve[^]*^echo: Stop waiting[^]*exited with status 3/m);
      const { state, workspacePath } = await box.call('run/get', { runId: slow });
      assert.deepEqual([state, readFileSync(join(workspacePath, 'half'), 'utf8')], ['cancelled', 'half\n']);
      assert.deepEqual(addedBy(box, 'main~', 'main'), ['CHANGELOG.md', 'kept']);
    });

    describe('and gh', () => {
      let github;
      requireProgram('gh');
      afterEach(() => github?.close());

      it('take a backlog to pull requests', async () => {
        const box = await project();
        const [remote, url] = [join(box.root, 'remote.git'), 'http://github.localhost/acme/shop.git'];
        box.git('init', '--bare', remote);
        box.git('remote', 'add', 'origin', url);
        box.git('config', `url.${remote}.pushInsteadOf`, url);
        box.git('push', 'origin', 'main');
        github = await serveGitHub(box);

        await follow(box, 'backlog-to-pull-requests.md');
        const pushed = (branch) => box.git('-C', remote, 'diff', '--name-only', 'main', branch);
        assert.deepEqual(
          github.pulls.map(({ title, headRefName }) => [title, headRefName, pushed(headRefName)]),
          [
            ['Add fortnights and a parser', 'crew/backlog', 'USAGE.md\nparser.js\nunits.js\n'],
            ['Add a changelog', 'crew/changelog', 'CHANGELOG.md\n'],
          ],
        );
        assert.ok(checksIn(box) >= 4);
      });
    });

    describe('and jq', () => {
      requireProgram('jq');

      it('run a CI job that waits for nobody', async () => {
        const box = await project();
        const { stdout } = await follow(box, 'ci.md');
        const saved = (name) => readFileSync(join(box.repository, name), 'utf8');
        assert.match(stdout, /^I wrote CHANGELOG.md[^]*^Failed with status 1: .*npm publish[^]*runtime stopped\n$/m);
        assert.match(saved('change.patch'), /^\+\/\/ CHANGELOG.md$/m);
        assert.match(saved('cost.json'), /"claude"/);
        assert.equal(checksIn(box), 1);
        await follow(box, 'ci.md');
        assert.equal(checksIn(box), 2, 'the job runs again on a runner that keeps its state');
      });
    });

    describe('and sshd', () => {
      requireSshd();

      it('run workers on another machine', async () => {
        const box = await project();
        const big = await sshHost(box, 'big', { vendors: ['claude'], script: scriptFor(() => big) });
        const { stdout } = await follow(box, 'other-machines.md');
        assert.match(stdout, /^RUN .*MACHINE.*\n\w+ +claude +big /m);
        assert.deepEqual(addedBy(box, 'main~', 'main'), ['CHANGELOG.md']);
        assert.deepEqual(addedBy(box, 'main', 'crew/spread'), ['parser.js', 'units.js']);
        assert.equal((await box.call('run/get', { runId: 'fortnight' })).machine, 'big');
      });
    });
  });
});
