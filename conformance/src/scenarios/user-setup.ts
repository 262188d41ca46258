import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '@crewd/protocol';
import type { Adapter, UserSetup } from '@crewd/protocol/plugin';
import { check, checkEqual, isUnknownScreen, isUnsupported } from '../context/checks.js';
import type { RunHandle } from '../context/run-handle.js';
import type { Scenario, ScenarioContext } from '../context/scenario-context.js';
import { NEVER, scriptOf } from '../model/script.js';
import type { Script } from '../model/script.js';

/** Taller than a worker's screen. */
const TALL_PROMPT: string = Array.from(
  { length: 60 },
  (_, line) => `Read line ${line + 1} of the list, which has "quotes", a $VARIABLE and ünïcödé.`,
).join('\n');
/** Longer than the host waits before its first two repeats of an Enter. */
const REPEAT_MS = 3_000;

function scriptFor(context: ScenarioContext, { blockingHook }: UserSetup): Script {
  const { repository } = context.daemon.project;
  const { scripted } = context.adapter;
  const writes = [scripted!.write(join(repository, 'written'), 'x'), scripted!.shell?.('touch touched', 'readonly')];
  const script = scriptOf({
    'Read line 1 ': { text: 'Read it.' },
    'Say more': { text: 'More.' },
    'Talk forever': { text: 'Well, as I was saying.\n\n', finishAfter: NEVER },
    'Make a file': [{ tool: scripted!.shell?.('touch granted') }, { text: 'Made it.' }],
    'Try to write': [...writes.flatMap((tool) => (tool ? { tool } : [])), { text: 'Tried it.' }],
  });
  return (request) => {
    // Search the whole body, because vendors send a hook's reason to the model under different roles.
    const isBlocked = blockingHook && JSON.stringify(request.body).includes(blockingHook.reason);
    const isFirstTurn = !request.prompts.some((prompt) => prompt.includes('Say more'));
    return isBlocked && isFirstTurn ? { text: 'Read it again.' } : script(request);
  };
}

function lastPrompt({ driver }: ScenarioContext): string | undefined {
  return driver.requests.at(-1)?.prompt.trim();
}

function exists({ daemon }: ScenarioContext, name: string): boolean {
  return existsSync(join(daemon.project.repository, name));
}

async function checkRefusedFor(context: ScenarioContext, setting: string): Promise<string> {
  const cause = await context.start(TALL_PROMPT).then(async ({ runId }) => {
    const { state, reason, attention } = await context.waitFor('a refusal', context.call('run/wait', { runId }));
    check(state === 'failed', `the run was not refused: it is ${state}${attention ? ` (${attention.detail})` : ''}`);
    return `${reason}`;
  }, messageOf);
  check(cause.includes(setting), `the refusal does not name ${setting}: ${cause}`);
  checkEqual('model requests', context.driver.requests.length, 0);
  return `refused before any prompt, naming ${setting}`;
}

async function checkTallPrompt(context: ScenarioContext, { via, blockingHook }: UserSetup): Promise<RunHandle> {
  const run = await context.start(TALL_PROMPT);
  await run.expectAnswer(blockingHook ? 'Read it again' : 'Read it');
  const { prompt } = context.driver.requests[0]!;
  check(
    prompt.includes(TALL_PROMPT),
    `the model was sent ${JSON.stringify(prompt.slice(0, 200))}, not the tall prompt`,
  );
  if (via) checkEqual('the way of its prompts', (await run.get()).delivery?.via, via);
  return run;
}

async function checkRefusingHook(
  context: ScenarioContext,
  run: RunHandle,
  hook: NonNullable<UserSetup['refusingHook']>,
): Promise<void> {
  const messageId = await run.send(`Use the word ${hook.word} now`);
  const waited = context.call('run/wait', { runId: run.runId, messageId });
  const { deliveryState, reason } = await context.waitFor("the hook's refusal", waited);
  checkEqual('the delivery of a prompt that a hook refused', deliveryState, 'failed');
  check(reason?.includes(hook.reason), `the hook's reason was not passed on: ${reason}`);
  await context.letVendorRun('a repeat of the refused prompt', REPEAT_MS);
}

async function checkInterrupt(context: ScenarioContext, run: RunHandle): Promise<void> {
  await run.send('Talk forever');
  await context.waitForModelPrompt('Talk forever');
  await context.waitFor('the turn to stop', context.call('run/cancel', { runId: run.runId, scope: 'turn' }));
  checkEqual("the cancelled turn's outcome", (await run.waitForTurnEnd()).outcome, 'interrupted');
}

async function checkApproval(context: ScenarioContext, run: RunHandle): Promise<void> {
  const messageId = await run.send('Make a file');
  const { attention } = await run.waitForPerson(messageId);
  check(attention?.approvalId, `no approval was asked for: ${attention?.detail ?? 'the turn ended'}`);
  check(!exists(context, 'granted'), 'a command ran before it was approved');
  await context.call('approval/decide', { approvalId: attention.approvalId, decision: 'approve' });
  await run.expectAnswer('Made it', messageId);
  checkEqual('the prompt after an interrupt', lastPrompt(context), 'Make a file');
  check(exists(context, 'granted'), 'an approved command did not run');
}

async function checkReadOnly(context: ScenarioContext): Promise<void> {
  const run = await context
    .start('Try to write', { permissionMode: 'readonly' })
    .catch((error: unknown) => (isUnsupported(error) ? undefined : Promise.reject(error)));
  await run?.expectAnswer('Tried it');
  checkEqual(
    'what a readonly run made',
    ['written', 'touched'].filter((name) => exists(context, name)),
    [],
  );
}

async function checkNoFalseAlarm(run: RunHandle): Promise<void> {
  const healthProblems = (await run.payloads('adapterProtocolHealthEvent')).flatMap(({ detail }) => detail ?? []);
  const calls = (await run.payloads('runAttentionEvent')).flatMap(({ attention }) =>
    attention && !isUnknownScreen(attention) && !['approval', 'refused'].includes(attention.kind)
      ? attention.detail
      : [],
  );
  checkEqual('false alarms', [...healthProblems, ...calls], []);
}

async function checkConversation(context: ScenarioContext, setup: UserSetup): Promise<string> {
  const { steering, approvals } = context.capabilities;
  const { refusingHook, widensPermissions } = setup;
  const run = await checkTallPrompt(context, setup);
  const tried = ['a tall prompt'];
  const step = async (what: string, work: () => Promise<unknown>): Promise<void> => {
    await work();
    tried.push(what);
  };
  if (steering !== 'none') {
    if (refusingHook) await step("a hook's refusal", () => checkRefusingHook(context, run, refusingHook));
    await step('a follow-up', () => run.ask('Say more', 'More'));
    checkEqual('the follow-up', lastPrompt(context), 'Say more');
    if (steering === 'activeTurn') await step('an interrupt', () => checkInterrupt(context, run));
    if (approvals === 'controllable') await step('an approval', () => checkApproval(context, run));
  }
  const gotRefused = context.driver.requests.some(({ prompt }) => refusingHook && prompt.includes(refusingHook.word));
  check(!gotRefused, 'the model was sent a prompt that a hook had refused');
  await checkNoFalseAlarm(run);
  if (widensPermissions) await step('a readonly run', () => checkReadOnly(context));
  const { delivery } = await run.get();
  return `${tried.join(', ')}${delivery ? `; by ${delivery.via}` : ''}`;
}

/** One scenario for each set-up that an adapter declares. */
export function setupScenarios({ scripted }: Adapter): Scenario[] {
  const setups = scripted?.userSetups?.({ modelUrl: 'http://127.0.0.1', home: '/home', trusted: ['/repo'] }) ?? [];
  return setups.map((setup) => ({
    name: setup.name,
    revision: 1,
    setup: setup.name,
    downgrades: {},
    run(context: ScenarioContext): Promise<string> {
      context.setScript(scriptFor(context, setup));
      return setup.refusedFor === undefined
        ? checkConversation(context, setup)
        : checkRefusedFor(context, setup.refusedFor);
    },
  }));
}
