// A workspace whose prepare step is a real `npm ci`, with and without the cache.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/sandbox.js';
import { scopedSandbox } from './support/cleanup.js';
import { count, medians, runToEnd, seconds, timed, times } from './support/figures.js';
import { watchReplies } from './support/replies.js';
import { timeBetween } from './support/workspaces.js';

const CACHE = { keys: ['package.json', 'package-lock.json'], paths: ['node_modules'] };

/** The project has Crew's own dependencies, from the npm cache that installing them has filled. */
function writeProject(box) {
  const lock = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  const isOwn = (name) => name.startsWith('@crewd/');
  const named = Object.entries(lock.packages).flatMap(([path, { dependencies, devDependencies }]) =>
    path.includes('node_modules') ? [] : Object.entries({ ...dependencies, ...devDependencies }),
  );
  const manifest = { name: 'project', dependencies: Object.fromEntries(named.filter(([name]) => !isOwn(name))) };
  const installed = Object.entries(lock.packages).filter(
    ([path, { link }]) => path.startsWith('node_modules/') && !link,
  );
  box.write('package.json', JSON.stringify(manifest));
  box.write(
    'package-lock.json',
    JSON.stringify({ lockfileVersion: 3, packages: { '': manifest, ...Object.fromEntries(installed) } }),
  );
  box.write('.gitignore', 'node_modules\n');
  box.git('add', '.');
  box.git('commit', '--message', 'Add dependencies');
  const setting = (key) => `--${key}=${execFileSync('npm', ['config', 'get', key], { encoding: 'utf8' }).trim()}`;
  return [
    'npm',
    'ci',
    '--offline',
    '--ignore-scripts',
    '--no-audit',
    '--no-fund',
    setting('cache'),
    setting('registry'),
  ];
}

export async function prepare({ size }) {
  const box = await scopedSandbox();
  const step = { name: 'install', command: writeProject(box), cache: CACHE };
  box.useStandIn({}, { workspace: { prepare: [step] }, verify: { command: 'test -d node_modules/mocha' } });
  await box.connect();
  const slowestReply = watchReplies(box);
  let run, files;
  const workspace = async () => {
    run = await box.idleRun({ workspaceMode: 'isolated' });
    if (!existsSync(join(run.workspacePath, 'node_modules/mocha'))) throw new Error('nothing was installed');
    await box.call('run/finish', { runId: run.runId });
    return timeBetween(box, run.runId, 'leaseRequested', 'leaseAcquired');
  };
  const { first, second, verification, copy } = await medians(size(3, 1), {
    first: () => box.call('retention/clean').then(workspace),
    second: workspace,
    async verification() {
      const [startedAt, { state, endedAt }] = [Date.now(), await box.call('workspace/verify', { runId: run.runId })];
      if (state !== 'passed') throw new Error(`the verification ${state}`);
      return Date.parse(endedAt) - startedAt;
    },
    async copy(round) {
      const [source, target] = [join(run.workspacePath, 'node_modules'), join(box.root, `plain-${round}`)];
      files =
        execFileSync('find', [source, '-type', 'f'], { encoding: 'utf8', maxBuffer: Infinity }).split('\n').length - 1;
      const script = 'git worktree add -q --detach "$1" && cp -a "$0" "$1"';
      return timed(() => runToEnd(['sh', '-c', script, source, target], box)).finally(() =>
        rmSync(target, { recursive: true }),
      );
    },
  });
  const line = (what, crew) => ({
    measure: `${what}, with \`npm ci\` of ${count(files)} files`,
    baseline: `${seconds(first)}, the first; ${seconds(copy)}, git and a copy`,
    crew: `${seconds(crew)} (${times(crew / first)}; ${times(crew / copy)})`,
    target: '0.2×, or 1.2×',
    holds: crew <= first / 5 || crew <= 1.2 * copy,
  });
  return [
    line('A second workspace', second),
    line("A verification's checkout", verification),
    await slowestReply('with `npm ci`'),
  ];
}
