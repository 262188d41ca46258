// A plan and its tasks as people read them.
import { describeCost, inWords } from '@crewd/protocol';
import type { PlanCost, Result } from '@crewd/protocol';
import { fit, widthOf } from '../../core/commands/columns.js';
import { oneLine, table } from '../../core/commands/output.js';
import { isRemote } from '../../core/runs/run-terms.js';
import { count, eitherCommand, shortId } from '../../system/text.js';

export type Status = Result<'plan/status'>;
type Task = Status['tasks'][number];

/** The states in the order of a summary, and of a table that cannot show every task. */
const BY_URGENCY: Task['state'][] = [
  'needsYou',
  'failed',
  'running',
  'reviewing',
  'landing',
  'waiting',
  'blocked',
  'cancelled',
  'landed',
  'empty',
];

/** A cost for a column. A `+` marks one to which runs of unknown cost add. */
export function shortCost({ usd, isEstimate, unknownRuns }: PlanCost): string {
  if (usd === null) return unknownRuns > 0 ? 'unknown' : '';
  return `${describeCost({ usd, isEstimate })}${unknownRuns > 0 ? '+' : ''}`;
}

function costInWords({ usd, isEstimate, unknownRuns }: PlanCost): string {
  if (usd === null) return unknownRuns > 0 ? 'Its cost is unknown.' : 'It has cost nothing.';
  const unknown = unknownRuns > 0 ? `, and the cost of ${count(unknownRuns, 'run')} is unknown` : '';
  return `It has cost ${describeCost({ usd, isEstimate })}${unknown}.`;
}

function tally({ tasks }: Status): string {
  const counts = BY_URGENCY.map((state) => [tasks.filter((task) => task.state === state).length, state] as const);
  return counts.flatMap(([number, state]) => (number > 0 ? `${number} ${inWords(state)}` : [])).join(', ');
}

function hints(commands: string[]): string[] {
  return commands.length > 0 ? [eitherCommand(commands)] : [];
}

function rowsOf(tasks: Task[], columns: number): string[] {
  const cells = tasks.map(({ id, state, adapters, machines, cost, reason, commit, title }) => [
    fit(id, Math.max(Math.floor(columns / 3), 8)),
    inWords(state),
    adapters
      .map((adapter, index) => (isRemote(machines?.[index]) ? `${adapter} on ${machines[index]}` : adapter))
      .join(', '),
    shortCost(cost),
    oneLine(commit ? `${shortId(commit)} ${title}` : (reason ?? title), Infinity),
  ]);
  const lines = table([['TASK', 'STATE', 'ADAPTER', 'COST', ''], ...cells], widthOf).split('\n');
  return lines.map((line) => fit(line, columns));
}

/** The table of a plan that is being watched, in so many rows. If its tasks do not fit, the most urgent are shown. */
export function liveTable(status: Status, columns: number, rows: number): string[] {
  const { name, onto, tasks, cost, reason } = status;
  const heading = [`${name} onto ${onto}: ${tally(status)}`, shortCost(cost), reason ?? ''].filter(Boolean).join('; ');
  const room = Math.max(
    rows - 3 - tasks.filter(({ commands }) => commands.length > 0).length,
    Math.floor(rows / 2) - 2,
    1,
  );
  const urgent = new Set(
    tasks.toSorted((a, b) => BY_URGENCY.indexOf(a.state) - BY_URGENCY.indexOf(b.state)).slice(0, room),
  );
  const shown = tasks.filter((task) => urgent.has(task));
  const [header, ...lines] = rowsOf(shown, columns);
  const body = shown.flatMap((task, index) => [lines[index]!, ...hints(task.commands).map((hint) => `  ${hint}`)]);
  const more = shown.length < tasks.length ? [`and ${tasks.length - shown.length} more`] : [];
  return [oneLine(heading, Infinity), header!, ...body, ...more].slice(0, rows).map((line) => fit(line, columns));
}

/** Every task, and then what has landed, what it has cost and what needs a person. */
export function describePlan(status: Status, columns: number): string {
  const { name, onto, state, reason, commands, tasks, cost } = status;
  const needs = [
    ...(reason === null ? [] : [{ subject: `the plan ${name}`, reason, commands }]),
    ...tasks.flatMap((task) => (task.commands.length > 0 ? { ...task, subject: task.id } : [])),
  ].flatMap((need) => [
    `  ${need.subject}: ${oneLine(need.reason ?? '', Infinity)}`,
    ...hints(need.commands).map((hint) => `    ${hint}`),
  ]);
  const [landed, empty] = ['landed', 'empty'].map((each) => tasks.filter((task) => task.state === each).length);
  const progress = state === 'needsYou' ? 'needs you' : state === 'failed' ? 'has ended with work left' : `is ${state}`;
  return [
    ...rowsOf(tasks, columns),
    '',
    `The plan ${name} ${progress}: ${landed} of ${count(tasks.length, 'task')} landed on ${onto}${empty ? `, and ${empty} changed nothing` : ''}. ${costInWords(cost)}`,
    ...(needs.length > 0 ? ['', 'For you:', ...needs] : []),
  ].join('\n');
}

/** The order in which a plan's tasks would start. */
export function describeRounds({ name, onto, tasks, rounds = [] }: Result<'plan/submit'>, columns: number): string {
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const cells = rounds.flatMap((ids, round) =>
    ids.map((id) => {
      const { adapters, after, title } = byId.get(id)!;
      return [String(round + 1), id, adapters.join(', '), oneLine(after.join(', '), 40), oneLine(title, Infinity)];
    }),
  );
  const left = new Set(rounds.flat()).size;
  const done =
    tasks.length > left
      ? ` ${count(tasks.length - left, 'task')} of it ${tasks.length - left === 1 ? 'is' : 'are'} done already.`
      : '';
  const lines = left > 0 ? table([['ROUND', 'TASK', 'ADAPTER', 'AFTER', 'TITLE'], ...cells], widthOf).split('\n') : [];
  return [
    ...lines.map((line) => fit(line, columns)),
    `The plan ${name} would land ${count(left, 'task')} on ${onto}.${done} Nothing was started.`,
  ].join('\n');
}
