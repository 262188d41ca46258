import { messageOf, RpcError } from '@crewd/protocol';
import type { Completion } from '@crewd/protocol/plugin';
import { check, checkEqual, checkOutputTokens, checkRefused } from '../context/checks.js';
import type { Scenario, ScenarioContext } from '../context/scenario-context.js';
import { CANDIDATE_NAME, NO_SUBAGENTS_NAME } from '../context/test-daemon.js';
import { NEVER } from '../model/script.js';
import type { Script } from '../model/script.js';

const DELEGATE = 'Delegate it';
const SMALL_JOB = 'Do the small job';
/** Time for a parent that goes on beside its subagent to reply, and for the host to mistake that for the end. */
const PARENT_REPLY_MS = 3_000;

/** The token usage of each reply. Recordings hold these counts, so they must not change. */
const USAGE: Completion['usage'] = { inputTokens: 100, cachedInputTokens: 0, outputTokens: 10 };

/** Returns a script in which the parent starts one subagent, whose reply is held until `childMayAnswer` settles. */
function delegationScript(context: ScenarioContext, childMayAnswer: Promise<unknown>): Script {
  const start = context.scriptedHelper('subagent')(SMALL_JOB);
  const result = context.adapter.scripted?.subagentResult?.('Child here.');
  return ({ prompts, prompt, step }) => {
    if (!prompts.some((text) => text.includes(DELEGATE)))
      return { text: 'Child here.', tool: result, after: childMayAnswer, usage: USAGE };
    return prompt.includes(DELEGATE) && step === 0
      ? { tool: start, usage: USAGE }
      : { text: 'Parent here.', usage: USAGE };
  };
}

export const unexpectedChildObservation: Scenario = {
  name: 'unexpected_child_observation',
  revision: 1,
  downgrades: { nested: 'none' },
  async run(context: ScenarioContext): Promise<string> {
    if (context.capabilities.nested === 'none')
      return checkRefused('a rule on subagents', context.start(DELEGATE, { adapter: NO_SUBAGENTS_NAME }));
    const childReply = context.holdReply('the subagent to be let go');
    context.setScript(delegationScript(context, childReply.released));
    context.driver.keepText(SMALL_JOB);
    const run = await context.start(DELEGATE);
    await run.until('the subagent to be reported', ({ flags }) => flags.childrenActive);
    await context.letVendorRun("the parent's own reply", PARENT_REPLY_MS);
    checkEqual('its state while the subagent works', (await run.get()).state, 'working');
    await childReply.release();
    const { usage } = await run.expectAnswer('Parent here');
    const requests = await context.driver.recordOrReplay('requests', () => context.driver.requests.length);
    checkEqual('its turns', await run.finish(), ['normal']);
    checkEqual('subagents reported', (await run.payloads('adapterNestedWorkerEvent')).length, 1);
    if (context.capabilities.usage === 'perTurn') checkOutputTokens(usage.outputTokens, requests * USAGE.outputTokens);
    return 'a subagent was reported and counted, and its parent settled only afterwards';
  },
};

export const managedNestingRejection: Scenario = {
  name: 'managed_nesting_rejection',
  revision: 1,
  downgrades: { nested: 'none' },
  async run(context: ScenarioContext): Promise<string> {
    if (context.capabilities.nested === 'none')
      return checkRefused('a rule on subagents', context.start(DELEGATE, { adapter: NO_SUBAGENTS_NAME }));
    context.setScript(delegationScript(context, NEVER));
    const run = await context.start(DELEGATE, { adapter: NO_SUBAGENTS_NAME });
    const { taskId, workerId: parentWorkerId } = await run.until(
      'the run to be cancelled',
      (now) => now.state === 'cancelled' && now,
    );
    checkEqual(
      'its violations',
      (await run.payloads('policyViolationRecorded')).map(({ action }) => action),
      ['cancel'],
    );

    const { profileId } = await context.call('profile/register', { adapter: CANDIDATE_NAME });
    const { workerId } = await context.call('worker/create', { profileId, parentWorkerId });
    const refusal = await context.call('run/submit', { taskId, workerId, callerEnv: context.driver.env }).then(
      () => new Error('it was admitted'),
      (error: unknown) => error,
    );
    check(
      refusal instanceof RpcError && refusal.data.code === 'not_allowed',
      `an unaccepted child worker was not refused: ${messageOf(refusal)}`,
    );
    return 'a forbidden subagent cancelled its run, and an unaccepted child worker was refused';
  },
};
