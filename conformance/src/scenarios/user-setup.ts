import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '@crewd/protocol';
import type { Adapter, UserSetup } from '@crewd/protocol/plugin';
import type { Script } from '../model/script.js';
import { scriptOf } from '../model/script.js';
import type { Stage } from '../stage/stage.js';
import type { TrialRun } from '../stage/trial-run.js';
import { check, checkEqual, isUnknownScreen, isUnsupported } from '../stage/verdicts.js';
import { NEVER } from './scenario.js';
import type { Scenario } from './scenario.js';

/** Taller than a worker's screen. */
const TALL_PROMPT: string = Array.from(
  { length: 60 },
  (_, line) => `Read line ${line + 1} of the list, which has "quotes", a $VARIABLE and ünïcödé.`,
).join('\n');
/** Longer than the host waits before its first two repeats of an Enter. */
const REPEAT_MS = 3_000;

function scriptFor(stage: Stage, { blockingHook }: UserSetup): Script {
  const { repository } = stage.venue.site;
  const { scripted } = stage.adapter;
  const writes = [scripted!.write(join(repository, 'written'), 'x'), scripted!.shell?.('touch touched', 'readonly')];
  const script = scriptOf({
    'Read line 1 ': { text: 'Read it.' },
    'Say more': { text: 'More.' },
    'Talk forever': { text: 'Well, as I was saying.\n\n', finishAfter: NEVER },
    'Make a file': [{ tool: scripted!.shell?.('touch granted') }, { text: 'Made it.' }],
    'Try to write': [...writes.flatMap((tool) => (tool ? { tool } : [])), { text: 'Tried it.' }],
  });
  return (request) => {
    // Vendors pass a hook's reason on in different roles.
    const isBlocked = blockingHook && JSON.stringify(request.body).includes(blockingHook.reason);
    const isFirstTurn = !request.prompts.some((prompt) => prompt.includes('Say more'));
    return isBlocked && isFirstTurn ? { text: 'Read it again.' } : script(request);
  };
}

function lastPrompt({ world }: Stage): string | undefined {
  return world.requests.at(-1)?.prompt.trim();
}

function exists({ venue }: Stage, name: string): boolean {
  return existsSync(join(venue.site.repository, name));
}

async function checkRefusedFor(stage: Stage, setting: string): Promise<string> {
  const cause = await stage.start(TALL_PROMPT).then(async ({ runId }) => {
    const { state, reason, attention } = await stage.doing('a refusal', stage.call('run/wait', { runId }));
    check(state === 'failed', `the run was not refused: it is ${state}${attention ? ` (${attention.detail})` : ''}`);
    return `${reason}`;
  }, messageOf);
  check(cause.includes(setting), `the refusal does not name ${setting}: ${cause}`);
  checkEqual('model requests', stage.world.requests.length, 0);
  return `refused before any prompt, naming ${setting}`;
}

async function checkTallPrompt(stage: Stage, { via, blockingHook }: UserSetup): Promise<TrialRun> {
  const run = await stage.start(TALL_PROMPT);
  await run.answer(blockingHook ? 'Read it again' : 'Read it');
  const { prompt } = stage.world.requests[0]!;
  check(
    prompt.includes(TALL_PROMPT),
    `the model was sent ${JSON.stringify(prompt.slice(0, 200))}, not the tall prompt`,
  );
  if (via) checkEqual('the way of its prompts', (await run.get()).delivery?.via, via);
  return run;
}

async function checkRefusingHook(
  stage: Stage,
  run: TrialRun,
  hook: NonNullable<UserSetup['refusingHook']>,
): Promise<void> {
  const messageId = await run.send(`Use the word ${hook.word} now`);
  const waited = stage.call('run/wait', { runId: run.runId, messageId });
  const { deliveryState, reason } = await stage.doing("the hook's refusal", waited);
  checkEqual('the delivery of a prompt that a hook refused', deliveryState, 'failed');
  check(reason?.includes(hook.reason), `the hook's reason was not passed on: ${reason}`);
  await stage.linger('a repeat of the refused prompt', REPEAT_MS);
}

async function checkInterrupt(stage: Stage, run: TrialRun): Promise<void> {
  await run.send('Talk forever');
  await stage.asked('Talk forever');
  await stage.doing('the turn to stop', stage.call('run/cancel', { runId: run.runId, scope: 'turn' }));
  checkEqual("the cancelled turn's outcome", (await run.settle()).outcome, 'interrupted');
}

async function checkApproval(stage: Stage, run: TrialRun): Promise<void> {
  const messageId = await run.send('Make a file');
  const { attention } = await run.waitForPerson(messageId);
  check(attention?.approvalId, `no approval was asked for: ${attention?.detail ?? 'the turn ended'}`);
  check(!exists(stage, 'granted'), 'a command ran before it was approved');
  await stage.call('approval/decide', { approvalId: attention.approvalId, decision: 'approve' });
  await run.answer('Made it', messageId);
  checkEqual('the prompt after an interrupt', lastPrompt(stage), 'Make a file');
  check(exists(stage, 'granted'), 'an approved command did not run');
}

async function checkReadOnly(stage: Stage): Promise<void> {
  const run = await stage
    .start('Try to write', { permissionMode: 'readonly' })
    .catch((error: unknown) => (isUnsupported(error) ? undefined : Promise.reject(error)));
  await run?.answer('Tried it');
  checkEqual(
    'what a readonly run made',
    ['written', 'touched'].filter((name) => exists(stage, name)),
    [],
  );
}

async function checkNoFalseAlarm(run: TrialRun): Promise<void> {
  const troubles = (await run.payloads('adapterProtocolHealthEvent')).flatMap(({ detail }) => detail ?? []);
  const calls = (await run.payloads('runAttentionEvent')).flatMap(({ attention }) =>
    attention && !isUnknownScreen(attention) && !['approval', 'refused'].includes(attention.kind)
      ? attention.detail
      : [],
  );
  checkEqual('false alarms', [...troubles, ...calls], []);
}

async function converse(stage: Stage, setup: UserSetup): Promise<string> {
  const { steering, approvals } = stage.capabilities;
  const { refusingHook, widensPermissions } = setup;
  const run = await checkTallPrompt(stage, setup);
  const tried = ['a tall prompt'];
  const step = async (what: string, work: () => Promise<unknown>): Promise<void> => {
    await work();
    tried.push(what);
  };
  if (steering !== 'none') {
    if (refusingHook) await step("a hook's refusal", () => checkRefusingHook(stage, run, refusingHook));
    await step('a follow-up', () => run.ask('Say more', 'More'));
    checkEqual('the follow-up', lastPrompt(stage), 'Say more');
    if (steering === 'activeTurn') await step('an interrupt', () => checkInterrupt(stage, run));
    if (approvals === 'controllable') await step('an approval', () => checkApproval(stage, run));
  }
  const gotRefused = stage.world.requests.some(({ prompt }) => refusingHook && prompt.includes(refusingHook.word));
  check(!gotRefused, 'the model was sent a prompt that a hook had refused');
  await checkNoFalseAlarm(run);
  if (widensPermissions) await step('a readonly run', () => checkReadOnly(stage));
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
    run(stage: Stage): Promise<string> {
      stage.play(scriptFor(stage, setup));
      return setup.refusedFor === undefined ? converse(stage, setup) : checkRefusedFor(stage, setup.refusedFor);
    },
  }));
}
