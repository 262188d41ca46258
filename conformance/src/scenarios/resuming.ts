import { checkEqual, checkOutputTokens, checkRefused, NO_CLAIM } from '../context/checks.js';
import type { Scenario, ScenarioContext } from '../context/scenario-context.js';

const KEYS_HINT =
  '. A usage key counts once in a run, and `State` starts afresh at a resume, so put `freshId` into a key that is a counter';

export const sessionResume: Scenario = {
  name: 'session_resume',
  revision: 1,
  downgrades: { resume: 'none' },
  suitsRealModel: true,
  async run(context: ScenarioContext): Promise<string> {
    context.setScript(({ prompts }) => ({
      text: prompts.length === 1 ? 'OK' : (/[A-Z]{5,}/.exec(prompts[0]!)?.[0] ?? 'I forget'),
    }));
    // Use the readonly mode if the vendor has it, since `runtime_restart` already covers resuming in the default mode.
    const hasReadonly = context.adapter.vendor.permissionModes?.includes('readonly') ?? true;
    const first = await context.start(
      'Remember the word WALRUS, and reply with only OK.',
      hasReadonly ? { permissionMode: 'readonly' } : {},
    );
    await first.expectAnswer('OK');
    await first.finish();
    const resuming = context.resume(first, 'Which word were you to remember?');
    if (context.capabilities.resume === 'none') return checkRefused('to resume', resuming);
    const second = await resuming;
    await second.expectAnswer('WALRUS');
    checkEqual("the new run's turns", await second.finish(), ['normal']);
    return "a new run, in a new process, had the earlier run's context";
  },
};

export const runtimeRestart: Scenario = {
  name: 'runtime_restart',
  revision: 1,
  downgrades: { durability: 'runtimeScoped' },
  suitsRealModel: true,
  endsDaemon: true,
  async run(context: ScenarioContext): Promise<string> {
    context.setScript(({ prompts }) => ({
      text: prompts.length === 1 ? 'OK' : (/[A-Z]{5,}/.exec(prompts[0]!)?.[0] ?? 'I forget'),
    }));
    const run = await context.start('Remember the word PELICAN, and reply with only OK.');
    const before = await run.expectAnswer('OK');
    await context.daemon.endDaemon('stop');
    const question = 'Which word were you to remember?';
    if (context.capabilities.durability === 'runtimeScoped')
      return checkRefused('a message after a stop', run.send(question));
    const after = await run.ask(question, 'PELICAN');
    checkEqual('its turns', await run.finish(), ['normal', 'normal']);
    if (!context.hasRealModel && before.usage.outputTokens !== null) {
      checkOutputTokens(after.usage.outputTokens, 2 * before.usage.outputTokens, KEYS_HINT);
    }
    return 'after a stop and a start of the daemon, the run went on with its context, and counted nothing twice';
  },
};

export const vendorReconnect: Scenario = {
  name: 'vendor_reconnect',
  revision: 1,
  downgrades: { workerTools: false },
  endsDaemon: true,
  async run(context: ScenarioContext): Promise<string> {
    if (!context.capabilities.workerTools) return NO_CLAIM;
    const workerTool = context.scriptedHelper('workerTool');
    const secondCall = context.holdReply('the daemon to be back');
    const [before, after] = ['Before', 'After'].map((payload) =>
      workerTool('crew_send', { kind: 'peerMessage', payload }),
    );
    context.setScript({
      'Report twice': [{ tool: before }, { tool: after, after: secondCall.released }, { text: 'Reported.' }],
    });
    const run = await context.start('Report twice');
    await context.waitFor(
      'the first call',
      context.driver.syncPoint('the first call', () => context.driver.requests.length === 2),
    );
    const sentMessages = async (): Promise<unknown[]> =>
      (await context.call('message/list', { runId: run.runId })).messages.slice(1).map(({ payload }) => payload);
    await run.until('the first call to land', async () => (await sentMessages()).length > 0);
    const { pid } = await run.get();
    await context.daemon.endDaemon('crash');
    checkEqual("its vendor's process after the crash", (await run.get()).pid, pid);
    await secondCall.release();
    await run.expectAnswer('Reported');
    checkEqual('its messages to the leader', await sentMessages(), ['Before', 'After']);
    checkEqual('its turns', await run.finish(), ['normal']);
    return 'the same vendor process reached a new daemon in the middle of a turn';
  },
};
