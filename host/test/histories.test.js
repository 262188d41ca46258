// Draws what a person and a worker do with git, and compares each merge and landing with what plain git gives.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { inProcess } from './support/in-process.js';
import { withRepository } from './support/repository.js';
import { filesIn } from './support/trees.js';

const HISTORIES = Number(process.env.CREW_TEST_HISTORIES ?? 8);
const SEED = Number(process.env.CREW_TEST_SEED ?? 1);
const FILES = ['a', 'b', 'd/c', 'new'];
const TEXT = Array.from({ length: 12 }, (_, line) => `line ${line}\n`).join('');

/** A command that git refuses, or that stops on a conflict, is part of the history too. */
const GIT_STEPS = {
  commit: 'git add -A; git commit -m Commit',
  amend: 'git add -A; git commit --amend -m Amended',
  revert: 'git revert --no-edit HEAD || git revert --abort',
  reset: 'git reset --hard HEAD^',
  discard: 'git rebase --abort; git reset --hard; git clean -fd',
  gc: 'git reflog expire --expire=now refs/heads/main; git gc --prune=now',
};
const STEPS_OF = {
  person: { ...GIT_STEPS, rebase: 'git rebase --onto HEAD~2 HEAD^ || git rebase --abort' },
  worker: {
    ...GIT_STEPS,
    rebase: 'git rebase --autostash main',
    pull: 'git merge --no-edit main || git merge --abort',
  },
};

const who = fc.constantFrom('person', 'worker', 'worker');
const step = fc.oneof(
  {
    weight: 6,
    arbitrary: fc.record({
      who,
      file: fc.constantFrom(...FILES),
      line: fc.constantFrom(0, 5, 10, 'delete'),
      commits: fc.boolean(),
    }),
  },
  {
    weight: 5,
    arbitrary: who.chain((name) =>
      fc.record({ who: fc.constant(name), git: fc.constantFrom(...Object.keys(STEPS_OF[name])) }),
    ),
  },
  { weight: 3, arbitrary: fc.record({ crew: fc.constantFrom('merge', 'merge', 'land') }) },
);

class History {
  edits = 0;
  /** The worker's files as they were last merged. */
  merged;
  /** The files after the last git command that conflicted. */
  conflicted;

  constructor(box, run, outcomes) {
    Object.assign(this, { box, run, outcomes, start: box.tip(), plain: join(box.root, 'plain') });
    box.git('clone', '--quiet', '.', this.plain);
  }

  async take({ who: name, file, line, commits, git, crew }) {
    if (crew) return this.compare(crew);
    const directory = name === 'person' ? this.box.repository : this.run.workspacePath;
    if (file) {
      const path = join(directory, file);
      const lines = (existsSync(path) ? readFileSync(path, 'utf8') : TEXT).split('\n');
      this.box.sh(`mkdir -p d; rm -f ${file}`, directory);
      if (line !== 'delete') writeFileSync(path, lines.with(line, `edit-${++this.edits}.`).join('\n'));
    }
    const script = git ? STEPS_OF[name][git] : commits && GIT_STEPS.commit;
    return script && this.box.sh(`set +e; ${script}; true`, directory);
  }

  /** Commits a directory's files in a clone that Crew never sees, on top of that directory's HEAD. */
  snapshot(directory) {
    const script = `git fetch -q ${directory} HEAD; git reset -q --hard FETCH_HEAD
      git --work-tree=${directory} add -A; git commit -q --allow-empty -m Files; git reset -q --hard; git clean -qfd; git rev-parse HEAD`;
    return this.box.sh(script, this.plain);
  }

  /** The files after a git command on a commit, or undefined if it conflicts. */
  resultOf(commit, command) {
    const status = this.box.sh(
      `git reset -q --hard ${commit}; git clean -qfd; ${command} >/dev/null 2>&1 && echo clean || true`,
      this.plain,
    );
    const files = filesIn(this.plain);
    this.box.sh('git cherry-pick --quit; git reset -q --hard', this.plain);
    if (!status) this.conflicted = files;
    return status ? files : undefined;
  }

  /** What plain git makes of the work on top of a commit: by a merge, and as the change since the last merge by Crew. */
  expected(onto, work) {
    const git = (command) => this.box.sh(`git ${command} || echo no`, this.plain);
    const pick = (from) => `git cherry-pick --no-commit $(git commit-tree -p ${from} -m Work ${work}^{tree})`;
    const common = git(`merge-base ${onto} ${work}`);
    // Where either side has dropped the run's first commit, that commit is still not its work, as in `git rebase --onto`.
    const isDropped =
      common === 'no' || (common !== this.start && git(`merge-base --is-ancestor ${common} ${this.start}`) === '');
    const isBeside =
      !isDropped &&
      git(`merge-base --is-ancestor ${this.start} ${common}`) !== '' &&
      git(`merge-base --is-ancestor ${this.start} ${work}`) === '';
    const both = `git reset -q --hard ${common}; git merge -q ${this.start} >/dev/null || git commit -qam Both; git rev-parse HEAD`;
    const from = isBeside ? this.box.sh(both, this.plain) : isDropped && this.start;
    const whole = this.resultOf(onto, from ? pick(from) : `git merge --no-commit --no-ff ${work}`);
    return { whole, since: this.merged && ((name) => this.fileSince(onto, work, name)) };
  }

  fileSince(onto, work, name) {
    const [ours, base, theirs] = [onto, this.merged, work].map((commit) => this.resultOf(commit, 'true')[name]);
    if (ours === base || base === theirs) return ours === base ? theirs : ours;
    for (const [index, text] of [ours, base, theirs].entries())
      writeFileSync(join(this.box.root, `side${index}`), text?.slice(5) ?? '');
    return `file ${this.box.sh('git merge-file -p side0 side1 side2 || true', this.box.root)}\n`;
  }

  /** The edits that can be found in the files, and with these arguments of `git log`. */
  editsIn(log) {
    const { box, run } = this;
    const places = [box.repository, run.workspacePath].filter(existsSync);
    const texts = places.flatMap((place) => [...Object.values(filesIn(place)), box.sh(`git log -p -m ${log}`, place)]);
    return new Set(texts.join().match(/edit-\d+\./g));
  }

  async keepingEdits(action) {
    const { box } = this;
    const inherited = box.sh(`git log -p -m ${this.start}`, this.plain);
    const before = [...this.editsIn('HEAD')].filter((edit) => !inherited.includes(edit));
    const result = await action();
    box.git('gc', '--quiet', '--prune=now');
    const after = this.editsIn('--all $(git reflog --format=%H refs/crew/before-merge -- 2>/dev/null)');
    assert.deepEqual(
      before.filter((edit) => !after.has(edit)),
      [],
      'edits were lost',
    );
    return result;
  }

  async compare(command) {
    const { box, run } = this;
    const [mine, work] = [this.snapshot(box.repository), this.snapshot(run.workspacePath)];
    const [before, theirs, tip] = [box.state(), filesIn(run.workspacePath), box.tip()];
    const { whole, since } = this.expected(command === 'merge' ? mine : tip, work);
    // The person's uncommitted files follow a landing as they follow a fast-forward.
    const committed = this.resultOf(tip, 'true');
    const isChanged = (files, name) => files[name] !== committed[name];
    const isStopped =
      /rebase in progress/.test(box.sh('git status', run.workspacePath)) || /<{7}/.test(Object.values(theirs).join());
    const isDone = await this.keepingEdits(() =>
      (command === 'merge'
        ? box.call('workspace/merge', { runId: run.runId }).then(({ success }) => success)
        : box.land(run).then(({ state }) => state === 'landed' || state === 'empty')
      ).catch((error) => (isStopped ? false : Promise.reject(error))),
    );
    this.outcomes.add(`${command} ${isDone}`);

    if (!isDone) {
      assert.deepEqual([box.state(), filesIn(run.workspacePath)], [before, theirs], 'a refusal changed something');
      const isInTheWay =
        command === 'land' && whole && FILES.some((name) => isChanged(before[0], name) && isChanged(whole, name));
      assert.ok(!whole || isStopped || isInTheWay, 'it refused what plain git does');
    } else if (command === 'merge') {
      const files = filesIn(box.repository);
      const differing = FILES.filter((name) => !(whole && files[name] === whole[name]));
      // A file may also be what the change since the last merge makes of it, or what it would be without the others' conflicts.
      const clean = whole ?? this.conflicted;
      assert.deepEqual(
        differing.filter((name) => !since || (files[name] !== clean[name] && files[name] !== since(name))),
        [],
      );
      assert.deepEqual(box.state().slice(1), before.slice(1));
      this.merged = work;
    } else {
      this.box.sh(`git fetch -q ${box.repository} HEAD`, this.plain);
      assert.deepEqual(this.resultOf(box.tip(), 'true'), whole);
      const files = filesIn(box.repository);
      for (const name of FILES) assert.equal(files[name], isChanged(before[0], name) ? before[0][name] : whole[name]);
      await this.goOn();
    }
  }

  async goOn() {
    const { box } = this;
    this.run = await box.call('run/retry', { priorRunId: this.run.runId, resume: true, prompt: 'Go on' });
    await box.answerOf(this.run.runId);
    await box.call('run/finish', { runId: this.run.runId });
    Object.assign(this, { start: box.tip(), merged: undefined });
    assert.equal(box.sh('git rev-parse HEAD; git status --porcelain', this.run.workspacePath), this.start);
  }
}

describe('any history', () => {
  it('gives what plain git gives, or a refusal that changes nothing, and loses no edit', async function () {
    this.timeout(Math.max(this.timeout(), HISTORIES * 20_000));
    const outcomes = new Set();
    const follow = async (steps) => {
      const box = withRepository(inProcess());
      for (const name of FILES.slice(0, -1)) box.commit({ [name]: `${TEXT}${`${name}\n`.repeat(40)}` });
      const history = new History(box, await box.work('true'), outcomes);
      for (const each of [...steps, { crew: 'land' }]) await history.take(each);
      await history.keepingEdits(() => box.call('workspace/release', { leaseId: history.run.leaseId }));
      await box.dispose();
    };
    const steps = fc.array(step, { minLength: 8, maxLength: 16 });
    await fc.assert(fc.asyncProperty(steps, follow), { seed: SEED, numRuns: HISTORIES, endOnFailure: true });
    assert.deepEqual(outcomes, new Set(['land false', 'land true', 'merge false', 'merge true']));
  });
});
