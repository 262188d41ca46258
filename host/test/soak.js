// `npm run soak [vendor…]`: fifty follow-ups in a row on each real CLI, with every core kept busy.
import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { sandbox, VENDORS } from './support/sandbox.js';

const FOLLOW_UPS = 50;
/** Far above any turn's time, so that a lost one is counted instead of hanging the command. */
const TURN_TIMEOUT_MS = 120_000;

async function soak(vendor) {
  const box = await sandbox({ vendors: [vendor], script: ({ prompt }) => ({ text: `Answer ${/\d+/.exec(prompt)}.` }) });
  try {
    const { runId } = await box.json('run', vendor, 'Question 0', '--keep');
    const client = await box.connect();
    const startedAt = Date.now();
    const tally = { matching: 0, lost: 0, mismatched: 0 };
    for (let number = 1; number <= FOLLOW_UPS; number++) {
      const { messageId } = await client.call('message/send', {
        runId,
        kind: 'followUp',
        payload: `Question ${number}`,
      });
      let result;
      do result = await client.call('run/wait', { runId, messageId, timeoutMs: TURN_TIMEOUT_MS });
      while (result.attention && !result.outcome && !result.timedOut);
      tally[result.resultText === `Answer ${number}.` ? 'matching' : result.outcome ? 'mismatched' : 'lost']++;
    }
    const prompts = box.model.requests.map(({ prompt }) => prompt.trim());
    return {
      ...tally,
      repeated: prompts.length - new Set(prompts).size,
      extraTurnEnds: (await box.events(runId, 'adapterTurnEvent')).length - FOLLOW_UPS - 1,
      falseAlarms: (await box.payloads(runId, 'runAttentionEvent')).filter(({ attention }) => attention).length,
      seconds: Math.round((Date.now() - startedAt) / 1000),
    };
  } finally {
    await box.dispose();
  }
}

const load = Array.from({ length: availableParallelism() }, () => new Worker('for (;;);', { eval: true }));
const results = {};
try {
  for (const vendor of process.argv.length > 2 ? process.argv.slice(2) : VENDORS) {
    console.error(`soaking ${vendor}`);
    results[vendor] = await soak(vendor);
  }
} finally {
  await Promise.all(load.map((worker) => worker.terminate()));
}
console.table(results);
const isClean = ({ matching, repeated, extraTurnEnds }) => matching === FOLLOW_UPS && !repeated && !extraTurnEnds;
process.exitCode = Object.values(results).every(isClean) ? 0 : 1;
