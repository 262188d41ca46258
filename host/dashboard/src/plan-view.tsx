import type { Result } from '@crewd/protocol';
import { action, inWords } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { Actions } from './actions.js';
import { useRead } from './hooks.js';
import { Inbox } from './inbox.js';
import { linkToComparison, linkToRun } from './links.js';
import { Figures, Panel, Place, State, toneOf } from './parts.js';
import type { Repository } from './repository.js';
import { describePlanCost } from './wording.js';

type Status = Result<'plan/status'>;
type Task = Status['tasks'][number];

/** A task's box and the room around it, in pixels. */
const BOX = { width: 220, height: 76, across: 56, down: 12 };

/** Puts each task one column after the last that it is after, and as near to those as the rows allow. */
function layOut(tasks: Task[]): Map<string, { x: number; y: number }> {
  const places = new Map<string, { x: number; y: number }>();
  for (let [left, column] = [tasks, 0]; left.length > 0; column++) {
    const ready = left.filter(({ after }) => after.every((id) => places.has(id)));
    const heightOf = ({ after }: Task): number => after.reduce((sum, id) => sum + places.get(id)!.y / after.length, 0);
    for (const [row, { id }] of ready.toSorted((a, b) => heightOf(a) - heightOf(b)).entries())
      places.set(id, { x: column * (BOX.width + BOX.across), y: row * (BOX.height + BOX.down) });
    left = left.filter(({ id }) => !places.has(id));
  }
  return places;
}

function Graph({ repository, tasks }: { repository: Repository; tasks: Task[] }): VNode {
  const places = layOut(tasks);
  const extent = (axis: 'x' | 'y'): number =>
    [...places.values()].reduce((most, place) => Math.max(most, place[axis]), 0);
  const size = { width: extent('x') + BOX.width, height: extent('y') + BOX.height };
  const curve = (from: string, to: string): string => {
    const [a, b] = [places.get(from)!, places.get(to)!];
    const [x, y, endY] = [a.x + BOX.width, a.y + BOX.height / 2, b.y + BOX.height / 2];
    // It crosses the columns between in the gap below their boxes, so that it does not seem to lead to one.
    const [gap, half] = [a.y + BOX.height + BOX.down / 2, BOX.across / 2];
    const bend = (startX: number, startY: number, toY: number): string =>
      `C${startX + half} ${startY} ${startX + half} ${toY} ${startX + BOX.across} ${toY}`;
    return `M${x} ${y}${b.x - x === BOX.across ? bend(x, y, endY) : `${bend(x, y, gap)}H${b.x - BOX.across}${bend(b.x - BOX.across, gap, endY)}`}`;
  };
  return (
    <div class="graph" tabIndex={0}>
      <svg width={size.width} height={size.height + BOX.down} aria-hidden="true">
        {tasks.flatMap(({ id, after }) => after.map((other) => <path key={`${other}/${id}`} d={curve(other, id)} />))}
      </svg>
      <ol>
        {tasks.map(({ id, taskId, title, state, reason, adapters, after, runIds }) => {
          const href =
            adapters.length > 1
              ? linkToComparison(repository, taskId)
              : runIds.length > 0
                ? linkToRun(runIds.at(-1)!)
                : undefined;
          const { x, y } = places.get(id)!;
          const about = [title, reason ?? [], after.length > 0 ? `after ${after.join(', ')}` : []].flat().join('\n');
          return (
            <li
              key={id}
              class={toneOf(inWords(state))}
              title={about}
              style={{ left: `${x}px`, top: `${y}px`, width: `${BOX.width}px`, height: `${BOX.height}px` }}
            >
              <p class="line">
                <a class="label" href={href}>
                  {id}
                </a>{' '}
                <State text={inWords(state)} />
              </p>
              <p class="label">{title}</p>
              <p class="label muted">{reason ?? adapters.join(', ')}</p>
            </li>
          );
        })}
      </ol>
    </div>
  );
}

export function PlanView({ repository, name }: { repository: Repository; name: string }): VNode {
  const { value: plan, problem } = useRead<Status>(repository, `plans/${name}`, repository.version);
  const graph = useMemo(() => plan && <Graph repository={repository} tasks={plan.tasks} />, [plan]);
  if (!plan) return <p>{problem ? `The plan cannot be read: ${problem}.` : 'Reading the plan…'}</p>;
  const { state, onto, tasks, cost, maxCostUsd } = plan;
  const taskIds = new Set(tasks.map(({ taskId }) => taskId));
  const items = repository.inbox.filter(
    (item) => taskIds.has(item.taskId) || (item.kind === 'plan' && item.name === name),
  );
  const figures: [string, string][] = [
    ['Done', `${tasks.filter((task) => task.state === 'landed' || task.state === 'empty').length} of ${tasks.length}`],
    ['Onto', onto],
    ['Cost', describePlanCost(cost)],
    ['Budget', maxCostUsd === null ? 'none' : `$${maxCostUsd.toFixed(2)}`],
  ];
  const hasEnded = state === 'failed' || state === 'cancelled';
  const step = hasEnded
    ? action('Resume the plan', 'plan/resume', { name })
    : action('Cancel the plan', 'plan/cancel', { name });
  return (
    <>
      <h2 class="line run-title">
        Plan {name} <State text={inWords(state)} /> <Place repository={repository} />
      </h2>
      <Actions
        repository={repository}
        actions={state === 'done' || plan.actions.length > 0 ? [] : [step]}
        draftKey={`plan/${name}`}
      />
      <Inbox owed={items.map((item) => ({ repository, item }))} />
      <Figures figures={figures} />
      <Panel title="Tasks">{graph}</Panel>
    </>
  );
}
