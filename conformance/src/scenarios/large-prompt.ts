import { existsSync, readFileSync } from 'node:fs';
import type { Stage } from '../stage/stage.js';
import { check, checkEqual } from '../stage/verdicts.js';
import { squeezed } from './scenario.js';
import type { Scenario } from './scenario.js';

const LINES = 2_100;

function textOf(title: string): string {
  const lines = Array.from({ length: LINES }, (_, line) => `Строка ${line}: "quotes", 'more' and \`ticks\`.`);
  return `${title} large prompt follows here.\n${lines.join('\n')};`;
}

/** How the text reached the model, if it did. */
function wayOf(text: string, prompt: string): string | null {
  if (prompt.includes(text)) return 'inline';
  if (squeezed(prompt).includes(squeezed(text))) return 'inline, with whitespace normalised';
  const files = (prompt.match(/\/\S+/g) ?? []).filter((path) => /\.\w+$/.test(path) && existsSync(path));
  return files.some((file) => readFileSync(file, 'utf8').includes(text)) ? 'through a named file' : null;
}

export const largePrompt: Scenario = {
  name: 'large_prompt',
  revision: 1,
  async run(stage: Stage): Promise<string> {
    const texts = [textOf('First'), textOf('Second')];
    const ways = new Set<string | null>();
    stage.play(() => ({ text: 'Got it.' }));
    await stage.converse(texts, async ({ outcome }, index) => {
      checkEqual('the outcome', outcome, 'normal');
      const way = await stage.world.witness(`text ${index} arrived`, () =>
        wayOf(texts[index]!, stage.world.requests.at(-1)?.prompt ?? ''),
      );
      check(way !== null, `the model was not sent all of the ${index === 0 ? 'first prompt' : 'follow-up'}`);
      ways.add(way);
    });
    return `100 KB arrived whole, twice: ${[...ways].join('; ')}`;
  },
};
