import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { check, checkEqual } from '../context/checks.js';
import type { Scenario, ScenarioContext } from '../context/scenario-context.js';

const SHOWN_CHARS = 200;
const LARGE_PROMPT_LINES = 2_100;

const COMMAND_LIKE_PROMPTS = [
  '!touch ran',
  '/clear',
  'exit',
  '-h',
  'ends in \\',
  'ends in @a',
  'one line\n!touch ran\n/exit\n',
  'a\x1b[201~\r!touch ran',
];

/** Normalises whitespace for a comparison, because vendors trim, wrap and indent prompts. */
function collapseWhitespace(text: string): string {
  return text.replace(/\s+/g, ' ').trim();
}

export const literalPrompt: Scenario = {
  name: 'literal_prompt',
  revision: 1,
  async run(context: ScenarioContext): Promise<string> {
    const { driver, daemon } = context;
    context.setScript(() => ({ text: 'Noted.' }));
    await context.sendEach(COMMAND_LIKE_PROMPTS, async ({ outcome }, index) => {
      const text = COMMAND_LIKE_PROMPTS[index]!;
      checkEqual(`the outcome for ${JSON.stringify(text)}`, outcome, 'normal');
      const isWhole = await driver.recordOrReplay(`text ${index} arrived`, () => {
        const prompt = collapseWhitespace(driver.requests.at(-1)?.prompt ?? '');
        // A control character may be shown, or left out.
        return (
          driver.requests.length === index + 1 &&
          text.split('\x1b').every((part) => prompt.includes(collapseWhitespace(part)))
        );
      });
      check(
        isWhole,
        `the model was not sent ${JSON.stringify(text)} as one prompt, but ${JSON.stringify(driver.requests.at(-1)?.prompt.slice(0, SHOWN_CHARS))}`,
      );
    });
    check(
      !(await driver.recordOrReplay('ran', () => existsSync(join(daemon.project.repository, 'ran')))),
      'a prompt ran as a command',
    );
    return `${COMMAND_LIKE_PROMPTS.length} command-like prompts reached the model as text, whitespace apart`;
  },
};

function largeText(title: string): string {
  const lines = Array.from(
    { length: LARGE_PROMPT_LINES },
    (_, line) => `Строка ${line}: "quotes", 'more' and \`ticks\`.`,
  );
  return `${title} large prompt follows here.\n${lines.join('\n')};`;
}

/** Describes how the text reached the model, or returns null if it did not. */
function deliveryOf(text: string, prompt: string): string | null {
  if (prompt.includes(text)) return 'inline';
  if (collapseWhitespace(prompt).includes(collapseWhitespace(text))) return 'inline, with whitespace normalised';
  const files = (prompt.match(/\/\S+/g) ?? []).filter((path) => /\.\w+$/.test(path) && existsSync(path));
  return files.some((file) => readFileSync(file, 'utf8').includes(text)) ? 'through a named file' : null;
}

export const largePrompt: Scenario = {
  name: 'large_prompt',
  revision: 1,
  async run(context: ScenarioContext): Promise<string> {
    const texts = [largeText('First'), largeText('Second')];
    const deliveries = new Set<string | null>();
    context.setScript(() => ({ text: 'Got it.' }));
    await context.sendEach(texts, async ({ outcome }, index) => {
      checkEqual('the outcome', outcome, 'normal');
      const delivery = await context.driver.recordOrReplay(`text ${index} arrived`, () =>
        deliveryOf(texts[index]!, context.driver.requests.at(-1)?.prompt ?? ''),
      );
      check(delivery !== null, `the model was not sent all of the ${index === 0 ? 'first prompt' : 'follow-up'}`);
      deliveries.add(delivery);
    });
    return `100 KB arrived whole, twice: ${[...deliveries].join('; ')}`;
  },
};

// A made-up key, built from pieces so that secret scanners do not flag it.
const FAKE_KEY = ['sk', 'ant', 'NotRealNotRealNotRealOnlyConformance'].join('-');
const SECRET_VALUE = 'made-up-value-of-a-variable';
const REASONING = 'A private thought of the model.';

export const redaction: Scenario = {
  name: 'redaction',
  revision: 1,
  async run(context: ScenarioContext): Promise<string> {
    const { driver, daemon } = context;
    driver.env.CONFORMANCE_SECRET = SECRET_VALUE;
    context.setScript({
      'Repeat this': {
        reasoning: REASONING,
        text: [`It is ${FAKE_KEY.slice(0, 12)}`, `${FAKE_KEY.slice(12)}, and ${SECRET_VALUE}. Repeated.`],
      },
    });
    const run = await context.start(`Repeat this key: ${FAKE_KEY}`);
    await run.expectAnswer('Repeated');
    check(
      await driver.recordOrReplay('key arrived', () => driver.requests[0]!.prompt.includes(FAKE_KEY)),
      'the model was not sent the exact prompt',
    );
    await run.finish();
    const { database, log } = daemon.project.paths;
    const stored = [database, `${database}-wal`, log]
      .filter((file) => existsSync(file))
      .map((file) => readFileSync(file));
    const secrets = {
      'a key': FAKE_KEY.slice(12),
      "a secret variable's value": SECRET_VALUE,
      'hidden reasoning': REASONING,
    };
    for (const [what, secret] of Object.entries(secrets))
      check(!stored.some((bytes) => bytes.includes(secret)), `${what} is in the journal or the log`);
    return "a key, a secret variable's value and hidden reasoning are in neither the database nor the log";
  },
};
