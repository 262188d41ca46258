// The demo's plan, and what the scripted model answers to each of its prompts.
import { join } from 'node:path';
import type { Adapter, ScriptedVendor } from '@crewd/protocol/plugin';
import type { Reply, Script } from '../model/script.js';

export interface DemoAdapter {
  name: string;
  adapter: Adapter;
}

export const CHECK = 'node --test';

const FILES = {
  'units.mjs': 'export const DAYS = { day: 1, week: 7, fortnight: 14 };\n',
  'units.test.mjs': `import assert from 'node:assert';\nimport { DAYS } from './units.mjs';\n\nassert.equal(DAYS.fortnight, 14);\n`,
  'parse.mjs': `import { WORDS } from './words.mjs';\n\nexport const parse = (text) => WORDS.indexOf(text.split(' ')[0]);\n`,
  'parse.test.mjs': `import assert from 'node:assert';\nimport { parse } from './parse.mjs';\n\nassert.equal(parse('two weeks'), 2);\n`,
  'words.mjs': `export const WORDS = ['zero', 'one', 'two', 'three'];\n`,
  'USAGE.md': '# Usage\n\n`parse("two weeks")` gives 2. `DAYS.fortnight` is 14.\n',
  'CHANGELOG.md': '# Changes\n\n- Add fortnights and a parser.\n',
};

/** One reply. Like a real model, it knows its workspace only from what the vendor has sent. */
type Step = (tools: ScriptedVendor, toolResults: string[]) => Reply;

const say =
  (text: string): Step =>
  () => ({ text });

function writing(...names: (keyof typeof FILES)[]): Step[] {
  const write =
    (name: keyof typeof FILES): Step =>
    (tools, toolResults) => {
      // Some vendors hand a tool's result on as a JSON string.
      const [, workspace] = /"workspacePath":"([^"]+)"/.exec(toolResults[0]!.replaceAll('\\"', '"'))!;
      return { tool: tools.write(join(workspace!, name), FILES[name]) };
    };
  return [(tools): Reply => ({ tool: tools.workerTool!('crew_task', {}) }), ...names.map(write)];
}

function reviewing(verdict: 'approve' | 'reject', findings?: string): Step[] {
  return [
    (tools): Reply => ({ tool: tools.workerTool!('crew_review', { verdict, findings }) }),
    say('That is my verdict.'),
  ];
}

/** Gives the plan's file and the model's script. The parts are spread over the adapters that are installed. */
export function storyFor(adapters: DemoAdapter[]): { plan: string; script: Script } {
  const [first, second, third, fourth] = [0, 1, 2, 3].map((index) => adapters[index % adapters.length]!) as [
    DemoAdapter,
    DemoAdapter,
    DemoAdapter,
    DemoAdapter,
  ];
  const canFallBack = adapters.length > 1;
  const plan = `name: units
tasks:
  - id: fortnight
    prompt: Add a fortnight unit
    adapter: ${first.name}
    review: ${second.name}
  - id: parser
    prompt: Parse numbers in words
    adapter: ${third.name}
    review: ${fourth.name}
  - id: docs
    prompt: Document both
    after: [fortnight, parser]
    adapter: ${second.name}
${canFallBack ? `    fallback: [${first.name}]\n` : ''}`;
  const ending: Step = canFallBack ? (): Reply => ({ failure: 'quota' }) : say('It is in USAGE.md.');
  const scenes: [cue: RegExp, player: DemoAdapter, steps: Step[]][] = [
    [/^Review [^]*units\.test\.mjs \(added\)/m, second, reviewing('approve')],
    [/^Review .*fortnight/m, second, reviewing('reject', 'The new unit has no test.')],
    [/^Review /m, fourth, reviewing('approve')],
    [/has no test/, first, [...writing('units.test.mjs'), say('It has a test now.')]],
    [/words\.mjs/, third, [...writing('words.mjs'), say('I had left words.mjs out.')]],
    [
      /an earlier worker left/,
      first,
      [...writing('CHANGELOG.md'), say('USAGE.md was done, so I added the changelog.')],
    ],
    [/Add a fortnight unit/, first, [...writing('units.mjs'), say('It is in units.mjs.')]],
    [/Parse numbers/, third, [...writing('parse.mjs', 'parse.test.mjs'), say('It is in parse.mjs.')]],
    [/Document both/, second, [...writing('USAGE.md'), ending]],
  ];
  const script: Script = ({ prompt, step, toolResults }) => {
    const [, player, steps] = scenes.find(([cue]) => cue.test(prompt))!;
    return (steps[step] ?? steps.at(-1)!)(player.adapter.scripted!, toolResults);
  };
  return { plan, script };
}
