import { isDeepStrictEqual } from 'node:util';
import type { AdapterCapabilities } from '@crewd/protocol/plugin';
import { check, checkEqual, checkRefused, isUnknownScreen, PartialFail } from '../context/checks.js';
import type { Scenario, ScenarioContext } from '../context/scenario-context.js';
import { NEVER } from '../model/script.js';

export const apiError: Scenario = {
  name: 'api_error',
  revision: 1,
  async run(context: ScenarioContext): Promise<string> {
    context.setScript({
      'Run dry': { failure: 'quota' },
      'Be refused': { failure: 'badRequest' },
      'Explain limits': { text: 'API Error: 429. You exceeded your quota; the rate limit resets soon.' },
    });
    await context.sendEach(['Be refused', 'Explain limits'], ({ outcome, attention }, index) => {
      const expected = index === 0 ? 'apiError' : 'normal';
      checkEqual('the outcome and the attention', [outcome, attention?.kind ?? 'normal'], [expected, expected]);
    });
    // Some vendors ask their user what to do about a quota, and end the turn only afterwards.
    const run = await context.start('Run dry');
    const { kind, detail } = await run.until(
      'a quota to be reported',
      ({ attention }) => !isUnknownScreen(attention) && attention,
    );
    check(kind === 'quota' || kind === 'dialog', `a quota error was reported as ${kind}: ${detail}`);
    return `an API error, an answer about rate limits and a quota${kind === 'dialog' ? ' (a dialog)' : ''} are told apart`;
  },
};

export const followUp: Scenario = {
  name: 'follow_up',
  revision: 1,
  downgrades: { steering: 'none' },
  suitsRealModel: true,
  async run(context: ScenarioContext): Promise<string> {
    context.setScript(({ prompt }) => ({ text: prompt.trim().split(' ').at(-1) }));
    const run = await context.start('Reply with only the word OTTER');
    await run.expectAnswer('OTTER');
    if (context.capabilities.steering === 'none') return checkRefused('a follow-up', run.send('Go on'));
    // The second follow-up is sent at once, so the host must queue it.
    const [first, second] = [
      await run.send('Reply with only the word BADGER'),
      await run.send('Reply with only the word FERRET'),
    ];
    const turns = [(await run.expectAnswer('BADGER', first)).turn, (await run.expectAnswer('FERRET', second)).turn];
    checkEqual('the turns of its follow-ups', turns, [2, 3]);
    checkEqual('its turns', await run.finish(), ['normal', 'normal', 'normal']);
    const calls = (await run.payloads('runAttentionEvent')).filter(
      ({ attention }) => attention && !isUnknownScreen(attention),
    );
    if (!context.hasRealModel) checkEqual('calls for a person', calls, []);
    return 'two follow-ups, sent together, were answered in order, a turn each';
  },
};

export const steer: Scenario = {
  name: 'steer',
  revision: 1,
  downgrades: { steering: 'queued' },
  async run(context: ScenarioContext): Promise<string> {
    context.setScript({ 'Do this instead': { text: 'Steered.' }, 'Think forever': { after: NEVER } });
    const run = await context.start('Think forever\nand\never');
    await run.until('it to work', ({ state }) => state === 'working');
    if (context.capabilities.steering !== 'activeTurn')
      return checkRefused('a steer', run.send('Do this instead', 'steer'));
    await context.waitForModelPrompt('Think forever');
    await run.expectAnswer('Steered', await run.send('Do this instead', 'steer'));
    const isAlone = await context.driver.recordOrReplay(
      'alone',
      () => !context.driver.requests.at(-1)!.prompt.includes('Think forever'),
    );
    check(isAlone, 'the new prompt was glued to the old one');
    checkEqual('its turns', await run.finish(), ['interrupted', 'normal']);
    return 'a turn with no output yet was replaced';
  },
};

const REPLIES: Record<
  string,
  { text: string[]; usage: { inputTokens: number; cachedInputTokens: number; outputTokens: number } }
> = {
  'Say the first thing': {
    text: ['It has "quotes", ', 'ünïcödé and\n\n', '```js\nconst  code = 1;\n```\n\nThat is all.'],
    usage: { inputTokens: 1_234, cachedInputTokens: 200, outputTokens: 56 },
  },
  'Say the second thing': { text: ['It is short.'], usage: { inputTokens: 77, cachedInputTokens: 0, outputTokens: 5 } },
};
const UNREPORTED = { inputTokens: null, cachedInputTokens: null, outputTokens: null };

export const resultUsageArtifacts: Scenario = {
  name: 'result_usage_artifacts',
  revision: 1,
  downgrades: { structuredResult: false, usage: 'none' },
  async run(context: ScenarioContext): Promise<string> {
    const { structuredResult, usage } = context.capabilities;
    context.setScript(REPLIES);
    const runs = [];
    for (const prompt of Object.keys(REPLIES)) {
      const run = await context.start(prompt);
      runs.push({ run, answer: await run.waitForTurnEnd(), reply: REPLIES[prompt]! });
    }
    const mismatches: string[] = [];
    let isCostAlone = false;
    const downgrades: Partial<AdapterCapabilities> = {};
    const compare = (actual: unknown, expected: unknown, lost: typeof downgrades): void => {
      if (isDeepStrictEqual(actual, expected)) return;
      mismatches.push(`got ${JSON.stringify(actual)}, expected ${JSON.stringify(expected)}`);
      Object.assign(downgrades, lost);
    };
    for (const { run, answer, reply } of runs) {
      if (usage === 'aggregate') await run.finish();
      const { costUsd, ...tokens } = usage === 'aggregate' ? (await run.get()).usage : answer.usage;
      const cachedInputTokens = tokens.cachedInputTokens === null ? null : reply.usage.cachedInputTokens;
      isCostAlone = usage === 'aggregate' && Boolean(costUsd) && isDeepStrictEqual(tokens, UNREPORTED);
      compare(tokens, usage === 'none' || isCostAlone ? UNREPORTED : { ...reply.usage, cachedInputTokens }, {
        usage: 'none',
      });
      if (structuredResult) compare(answer.resultText, reply.text.join(''), { structuredResult: false });
      else await checkRefused('a result', context.call('run/result', { runId: run.runId }));
    }
    if (mismatches.length > 0) throw new PartialFail(mismatches[0]!, downgrades);
    return `two live runs in one directory each had ${structuredResult ? 'its exact answer' : 'no answer, as declared,'} and ${usage === 'none' ? 'no usage, as declared' : isCostAlone ? 'a cost, with no token counts' : 'its exact token counts'}`;
  },
};
