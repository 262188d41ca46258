// A backlog from its start to its last landing, beside the least time that it could take and beside a shell script.
import { CREWD } from '../support/sandbox.js';
import { scopedSandbox } from './support/cleanup.js';
import { against, runToEnd, seconds, timed } from './support/figures.js';
import { watchReplies } from './support/replies.js';

const [PLACES, TURN_S, CHECK_S, LEVELS] = [4, 5, 2, 3];

/** Three levels. A task is after two of the level before, chosen so that a schedule can reach the bound. */
function tasksOf(width) {
  return Array.from({ length: LEVELS * width }, (_, index) => {
    const [level, column] = [Math.floor(index / width), index % width];
    const after = level === 0 ? [] : [column, column ^ 1].map((each) => `t${(level - 1) * width + each}`);
    return { id: `t${index}`, after };
  });
}

/** What a person might write: each task waits for those before it and for a place, and lands under a lock. */
function scriptOf(tasks) {
  return `set -e
    mkfifo ../places; exec 3<>../places; printf '${'\\n'.repeat(PLACES)}' >&3
    task() {
      id=$1; shift
      for before; do until [ -e ../$before.landed ]; do sleep 0.05; done; done
      read -r _ <&3
      flock ../worktrees git worktree add -q -b $id ../$id main
      (cd ../$id; sleep ${TURN_S}; touch $id; git add .; git commit -qm $id)
      echo >&3
      flock ../landing sh -ec "git -C ../$id rebase -q main; sleep ${CHECK_S}; git merge -q --ff-only $id"
      touch ../$id.landed
    }
    ${tasks.map(({ id, after }) => `task ${[id, ...after].join(' ')} &`).join('\n')}
    wait`;
}

function requireLanded(box, branch, tasks) {
  const landed = box.git('ls-tree', '--name-only', branch).match(/^t\d+$/gm)?.length;
  if (landed !== tasks.length) throw new Error(`${landed} of ${tasks.length} tasks have landed`);
}

export async function plan({ size }) {
  const tasks = tasksOf(8);
  const [box, plain] = [await scopedSandbox(), await scopedSandbox()];
  box.useStandIn(
    {},
    { limits: { maxConcurrentWorkers: PLACES }, verify: { command: `sleep ${CHECK_S}`, concurrency: PLACES } },
  );
  const prompted = tasks.map((task) => ({
    ...task,
    prompt: JSON.stringify([{ sleep: TURN_S * 1000 }, { run: `touch ${task.id}` }]),
  }));
  const file = box.write('../units.json', JSON.stringify({ defaults: { adapter: 'standIn' }, tasks: prompted }));
  await box.connect();
  const slowestReply = watchReplies(box);
  const crew = await timed(() => runToEnd([...CREWD, 'plan', 'run', file], box));
  const replies = await slowestReply('in that plan');
  requireLanded(box, 'crew/units', tasks);
  const bound = 1000 * Math.max(LEVELS * (TURN_S + CHECK_S), Math.ceil(tasks.length / PLACES) * TURN_S + CHECK_S);
  const measure = `A plan of ${tasks.length} tasks`;
  const lines = [against(measure, { baseline: bound, of: 'the bound', crew, most: 1.15, unit: seconds })];
  if (size(false, true)) return [...lines, replies];
  const script = await timed(() => runToEnd(['sh', '-c', scriptOf(tasks)], plain));
  requireLanded(plain, 'main', tasks);
  return [
    ...lines,
    against(measure, { baseline: script, of: 'a shell script', crew, most: 1, unit: seconds }),
    replies,
  ];
}
