// A workspace, a diff and a landing in a large repository, beside the same steps in plain git.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CREWD, until } from '../support/sandbox.js';
import { scopedSandbox } from './support/cleanup.js';
import { against, count, interleave, median, runToEnd, seconds, sum, timed } from './support/figures.js';
import { watchReplies } from './support/replies.js';
import { timeBetween } from './support/workspaces.js';

const EDIT = 'for n in 1 2 3 4 5 6 7 8 9; do echo more >> d$n/f$n; done; echo new > new-$0';

function fill(box, files) {
  for (let file = 0; file < files; file++) {
    const directory = join(box.repository, `d${file % 500}`);
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, `f${file}`), `A line of file ${file}.\n`.repeat(40));
  }
  box.git('add', '.');
  box.git('-c', 'gc.auto=0', 'commit', '--quiet', '--message', 'Add many files');
  box.git('repack', '-adq');
}

export async function largeRepository({ size }) {
  const [box, files] = [await scopedSandbox(), 50_000];
  fill(box, files);
  box.useStandIn();
  await box.connect();
  const slowestReply = watchReplies(box);
  const shell = (script, repository, word = '') =>
    timed(() => runToEnd(['sh', '-ec', script, word], { ...box, repository }));
  const samples = await interleave(size(3, 1), {
    async git(round) {
      const [path, name] = [join(box.root, `plain-${round}`), `plain-${round}`];
      const workspace = await shell('git worktree add -q -b $0 ../$0', box.repository, name);
      await shell(EDIT, path, name);
      const diff = await shell('git add -A; git diff --cached', path);
      const land =
        'git -C ../$0 commit -qm Work; git -C ../$0 rebase -q main; git merge -q --ff-only $0; git worktree remove ../$0';
      return { workspace, diff, landing: await shell(land, box.repository, name) };
    },
    async crew(round) {
      const { runId, workspacePath } = await box.idleRun({ workspaceMode: 'isolated' });
      await box.call('run/finish', { runId });
      await shell(EDIT, workspacePath, `crew-${round}`);
      const command = (verb) => timed(() => runToEnd([...CREWD, verb, runId], box));
      const workspace = await timeBetween(box, runId, 'leaseRequested', 'leaseAcquired');
      const steps = { workspace, diff: await command('diff'), landing: await command('land') };
      await until('its files are deleted', () => readdirSync(box.paths.workspaces).length === 0, 300_000);
      return steps;
    },
  });
  const of = (step) => {
    const [baseline, crew] = [samples.git, samples.crew].map((all) =>
      median(all.map((one) => one[step] ?? sum(Object.values(one)))),
    );
    return { baseline, crew };
  };
  const figure = (step) => ({
    measure: `The ${step} alone, in ${count(files)} files`,
    crew: `${seconds(of(step).crew)}; ${seconds(of(step).baseline)} in plain git`,
  });
  return [
    against(`A workspace, a diff and a landing in ${count(files)} files`, {
      ...of('all'),
      of: 'plain git',
      most: 1.2,
      unit: seconds,
    }),
    await slowestReply(`in ${count(files)} files`),
    ...['workspace', 'diff', 'landing'].map(figure),
  ];
}
