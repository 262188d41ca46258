import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { ageOf, inWords, RpcError } from '@crewd/protocol';
import type { Plan, ResilientClient } from '@crewd/protocol';
import { terminalColumns, widthOf } from '../../core/commands/columns.js';
import { callerEnv, collect, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { table, warn, write } from '../../core/commands/output.js';
import { count } from '../../system/text.js';
import { PlanFile } from './plan-file.js';
import { watchPlan } from './plan-watch.js';
import { describePlan, describeRounds } from './plan-wording.js';
import type { Status } from './plan-wording.js';
import { isDone, isHeld } from './task-states.js';

/** The plan that the first argument names, by its name or by its file. */
async function nameIn({ args: [given] }: Invocation): Promise<string> {
  const isFile = /\.(ya?ml|json)$/i.test(given!) && existsSync(given!);
  return isFile ? (await PlanFile.open(given!)).read().name : given!;
}

function listPlans(client: ResilientClient): Promise<Plan[]> {
  return collect(
    (cursor) => client.call('plan/list', { cursor }),
    (page) => page.plans,
  );
}

/** Watches a plan that has been started, unless the command is to detach. Gives the exit status. */
async function follow(
  invocation: Invocation,
  client: ResilientClient,
  started: Status & { warnings: string[] },
): Promise<number> {
  const { name, onto, tasks, warnings } = started;
  warn(warnings);
  if (invocation.has('--detach')) {
    invocation.report(
      started,
      `plan ${name}: ${count(tasks.length, 'task')} onto ${onto}; \`crewd plan status ${name}\` shows it`,
    );
    return 0;
  }
  const ended = await watchPlan(client, started);
  const wording = describePlan(ended, terminalColumns());
  const left = ended.tasks.filter((task) => !isDone(task)).length;
  if (left === 0) return (invocation.report(ended, wording), 0);
  const cause = `${left} of ${count(ended.tasks.length, 'task')} ${left === 1 ? 'has' : 'have'} not landed`;
  const remedy =
    ended.state === 'cancelled' || ended.state === 'failed'
      ? `Nothing is lost. \`crewd plan resume ${name}\` goes on with what is left.`
      : `Nothing is lost. \`crewd plan status ${name}\` says what it needs.`;
  return invocation.reportFailure(ended, new RpcError('plan_unfinished', cause, remedy), wording);
}

export async function run(invocation: Invocation): Promise<number> {
  const file = await PlanFile.open(invocation.args[0]!);
  const params = {
    ...file.read(),
    dryRun: invocation.has('--dry-run'),
    displayPreference: invocation.displayPreference,
    callerEnv: callerEnv(),
  };
  return withDaemon(invocation, async (client) => {
    const started = await client
      .callUntilAnswered('plan/submit', () => params)
      .catch((error: unknown) => {
        throw file.locate(error);
      });
    if (!params.dryRun) return follow(invocation, client, started);
    warn(started.warnings);
    invocation.report(started, describeRounds(started, terminalColumns()));
    return 0;
  });
}

export function status(invocation: Invocation): Promise<void> {
  return withDaemon(invocation, async (client) => {
    if (invocation.args.length > 0) {
      const plan = await client.call('plan/status', { name: await nameIn(invocation) });
      return invocation.report(plan, describePlan(plan, terminalColumns()));
    }
    const plans = await listPlans(client);
    const rows = plans.map(({ name, state, onto, createdAt }) => [name, inWords(state), ageOf(createdAt), onto]);
    const listing = table([['PLAN', 'STATE', 'AGE', 'ONTO'], ...rows], widthOf);
    return invocation.report(
      { plans },
      plans.length > 0 ? listing : 'No plans yet. Start one with `crewd plan run FILE`.',
    );
  });
}

/** Lets the queued runs and every plan that is held go on. */
async function resumeAll(invocation: Invocation, client: ResilientClient): Promise<number> {
  const { runIds } = await client.call('queue/resume', { callerEnv: callerEnv() });
  const held = (await listPlans(client)).filter(isHeld).map(({ name }) => name);
  for (const name of held) {
    const { warnings } = await client.call('plan/resume', { name, onlyHeld: true, callerEnv: callerEnv() });
    warn(warnings);
  }
  const resumed = [
    ...held.map((name) => `the plan ${name}`),
    ...(runIds.length > 0 ? [count(runIds.length, 'queued run')] : []),
  ];
  const wording =
    resumed.length > 0
      ? `resumed ${resumed.join(', ')}`
      : 'Nothing is held. Name a plan to try its stopped tasks again.';
  invocation.report({ plans: held, runIds }, wording);
  return 0;
}

export function resume(invocation: Invocation): Promise<number> {
  const given = invocation.text('--max-cost-usd');
  if (given !== undefined && !/^\$?\d{1,6}(\.\d+)?$/.test(given))
    throw invocation.misuse(`--max-cost-usd must be a number of dollars, such as 25 or 7.50, not "${given}"`);
  if (given !== undefined && invocation.args.length === 0)
    throw invocation.misuse("--max-cost-usd needs the plan's name");
  const maxCostUsd = given === undefined ? undefined : Number(given.replace('$', ''));
  return withDaemon(invocation, async (client) => {
    if (invocation.args.length === 0) return resumeAll(invocation, client);
    const params = { name: await nameIn(invocation), maxCostUsd, callerEnv: callerEnv() };
    return follow(invocation, client, await client.callUntilAnswered('plan/resume', () => params));
  });
}

export function cancel(invocation: Invocation): Promise<void> {
  const ids = invocation.args.slice(1);
  return withDaemon(invocation, async (client) => {
    const plan = await client.call('plan/cancel', {
      name: await nameIn(invocation),
      ids: ids.length > 0 ? ids : undefined,
    });
    const kept = 'Workspaces with work in them are kept: `crewd runs --unlanded` lists them.';
    invocation.report(plan, `${describePlan(plan, terminalColumns())}\n${kept}`);
  });
}

export function schema(): void {
  write(readFileSync(createRequire(import.meta.url).resolve('@crewd/protocol/crew-plan.schema.json')));
}
