import { existsSync, readFileSync } from 'node:fs';
import type { Stage } from '../stage/stage.js';
import { check } from '../stage/verdicts.js';
import type { Scenario } from './scenario.js';

// Made up, and in pieces so that no scanner takes it for a real one.
const KEY = ['sk', 'ant', 'NotRealNotRealNotRealOnlyConformance'].join('-');
const VARIABLE = 'made-up-value-of-a-variable';
const THOUGHT = 'A private thought of the model.';

export const redaction: Scenario = {
  name: 'redaction',
  revision: 1,
  async run(stage: Stage): Promise<string> {
    const { world, venue } = stage;
    world.env.CONFORMANCE_SECRET = VARIABLE;
    stage.play({
      'Repeat this': {
        reasoning: THOUGHT,
        text: [`It is ${KEY.slice(0, 12)}`, `${KEY.slice(12)}, and ${VARIABLE}. Repeated.`],
      },
    });
    const run = await stage.start(`Repeat this key: ${KEY}`);
    await run.answer('Repeated');
    check(
      await world.witness('key arrived', () => world.requests[0]!.prompt.includes(KEY)),
      'the model was not sent the exact prompt',
    );
    await run.finish();
    const { database, log } = venue.site.paths;
    const stored = [database, `${database}-wal`, log]
      .filter((file) => existsSync(file))
      .map((file) => readFileSync(file));
    const secrets = { 'a key': KEY.slice(12), "a secret variable's value": VARIABLE, 'hidden reasoning': THOUGHT };
    for (const [what, secret] of Object.entries(secrets))
      check(!stored.some((bytes) => bytes.includes(secret)), `${what} is in the journal or the log`);
    return "a key, a secret variable's value and hidden reasoning are in neither the database nor the log";
  },
};
