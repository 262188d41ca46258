import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Stage } from '../stage/stage.js';
import { check, checkEqual } from '../stage/verdicts.js';
import { squeezed } from './scenario.js';
import type { Scenario } from './scenario.js';

const TEXTS = [
  '!touch ran',
  '/clear',
  'exit',
  '-h',
  'ends in \\',
  'ends in @a',
  'one line\n!touch ran\n/exit\n',
  'a\x1b[201~\r!touch ran',
];

const SHOWN_CHARS = 200;

export const literalPrompt: Scenario = {
  name: 'literal_prompt',
  revision: 1,
  async run(stage: Stage): Promise<string> {
    const { world, venue } = stage;
    stage.play(() => ({ text: 'Noted.' }));
    await stage.converse(TEXTS, async ({ outcome }, index) => {
      const text = TEXTS[index]!;
      checkEqual(`the outcome for ${JSON.stringify(text)}`, outcome, 'normal');
      const isWhole = await world.witness(`text ${index} arrived`, () => {
        const prompt = squeezed(world.requests.at(-1)?.prompt ?? '');
        // A control character may be shown, or left out.
        return (
          world.requests.length === index + 1 && text.split('\x1b').every((part) => prompt.includes(squeezed(part)))
        );
      });
      check(
        isWhole,
        `the model was not sent ${JSON.stringify(text)} as one prompt, but ${JSON.stringify(world.requests.at(-1)?.prompt.slice(0, SHOWN_CHARS))}`,
      );
    });
    check(
      !(await world.witness('ran', () => existsSync(join(venue.site.repository, 'ran')))),
      'a prompt ran as a command',
    );
    return `${TEXTS.length} command-like prompts reached the model as text, whitespace apart`;
  },
};
