import { isDeepStrictEqual } from 'node:util';
import type { AdapterCapabilities } from '@crewd/protocol/plugin';
import type { Stage } from '../stage/stage.js';
import { checkRefused, PartialFail } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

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
  async run(stage: Stage): Promise<string> {
    const { structuredResult, usage } = stage.capabilities;
    stage.play(REPLIES);
    const runs = [];
    for (const prompt of Object.keys(REPLIES)) {
      const run = await stage.start(prompt);
      runs.push({ run, answer: await run.settle(), reply: REPLIES[prompt]! });
    }
    const complaints: string[] = [];
    const downgrades: Partial<AdapterCapabilities> = {};
    const compare = (actual: unknown, expected: unknown, lost: typeof downgrades): void => {
      if (isDeepStrictEqual(actual, expected)) return;
      complaints.push(`got ${JSON.stringify(actual)}, expected ${JSON.stringify(expected)}`);
      Object.assign(downgrades, lost);
    };
    for (const { run, answer, reply } of runs) {
      if (usage === 'aggregate') await run.finish();
      const { costUsd: _cost, ...tokens } = usage === 'aggregate' ? (await run.get()).usage : answer.usage;
      const cachedInputTokens = tokens.cachedInputTokens === null ? null : reply.usage.cachedInputTokens;
      compare(tokens, usage === 'none' ? UNREPORTED : { ...reply.usage, cachedInputTokens }, { usage: 'none' });
      if (structuredResult) compare(answer.resultText, reply.text.join(''), { structuredResult: false });
      else await checkRefused('a result', stage.call('run/result', { runId: run.runId }));
    }
    if (complaints.length > 0) throw new PartialFail(complaints[0]!, downgrades);
    return `two live runs in one directory each had ${structuredResult ? 'its exact answer' : 'no answer, as declared,'} and ${usage === 'none' ? 'no usage, as declared' : 'its exact token counts'}`;
  },
};
