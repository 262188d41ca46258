import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { PlanFile } from '../../dist/features/plans/plan-file.js';
import { inProcess } from '../support/in-process.js';
import { withPlans } from '../support/plans.js';

const PLAN = `# Tonight
defaults: { adapter: stand-in, fallback: [other], attempts: 2 }
tasks:
  - id: fortnight
    prompt: |
      Add a fortnight unit: naïve, 日本語.

      Test it.
  - id: parser
    promptFile: prompts/parser.md
    after: [fortnight]
    review: null
`;
const READ = {
  name: 'units',
  defaults: { adapter: 'stand-in', fallback: ['other'], attempts: 2 },
  tasks: [
    { id: 'fortnight', prompt: 'Add a fortnight unit: naïve, 日本語.\n\nTest it.\n' },
    { id: 'parser', prompt: 'Parse é\nwell\n', after: ['fortnight'], review: null },
  ],
};
const SAVED = {
  plainly: (text) => text,
  'with a byte-order mark and CRLF': (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`,
  'with CR': (text) => text.replaceAll('\n', '\r'),
  'as UTF-16': (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
};

describe("a plan's file", () => {
  let box;
  const open = (content, name = 'units.yaml') => PlanFile.open(box.write(join('plans', name), content));
  const read = async (...args) => (await open(...args)).read();
  const submit = async (content) => {
    const file = await open(content);
    return box.call('plan/submit', file.read()).catch((error) => Promise.reject(file.locate(error)));
  };
  beforeEach(() => {
    box = withPlans(inProcess());
    box.write('plans/prompts/parser.md', 'Parse é\nwell\n');
  });

  for (const [how, save] of Object.entries(SAVED)) {
    it(`is the same when saved ${how}`, async () => {
      box.write('plans/prompts/parser.md', save('Parse é\nwell\n'));
      assert.deepEqual(await read(save(PLAN)), READ);
      assert.deepEqual(await read(save(JSON.stringify(READ, null, '\t')), 'other.json'), READ);
      await assert.rejects(
        read(save(PLAN.replace('after', 'afer'))),
        /units.yaml, line 11: tasks\[1].afer is not a known key \(nearest: after/,
      );
    });
  }

  it('takes what people write in YAML as they meant it', async () => {
    const text = `---
tasks:
  - &first { id: 007, prompt: 1.10, adapter: other }
  - <<: *first
    id: 2
    prompt: true # a comment
    after: 007
    review: false
    fallback:
...`;
    assert.deepEqual(await read(text, 'My plan (2).yml'), {
      name: 'My-plan-2',
      tasks: [
        { id: '007', prompt: '1.10', adapter: 'other' },
        { id: '2', prompt: 'true', adapter: 'other', after: ['007'], review: null, fallback: null },
      ],
    });
  });

  for (const [what, from, to, refusal] of [
    [
      'a cycle',
      '  - id: fortnight\n',
      '  - id: fortnight\n    after:\n      - parser\n',
      /line (6|13): the tasks form a cycle: (\w+) is after \w+ is after \2$/,
    ],
    ['an unknown id', '[fortnight]', '[fortnite]', /line 11: task parser is after fortnite, and there is no such task/],
    ['a repeated id', 'id: parser', 'id: fortnight', /line 9: two tasks have the id fortnight/],
    ['an id with a space', 'id: parser', 'id: the parser', /line 9: tasks\[1].id must be letters and digits/],
    ['an unknown adapter', 'review: null', 'review: cluade', /line 12: no adapter named "cluade"/],
    ['an unknown default adapter', '[other]', '[otter]', /line 2: no adapter named "otter"/],
    ['a vendor that is not installed', 'review: null', 'candidates: [other, codex]', /line 12: Codex was not found/],
    ['no adapter', 'adapter: stand-in, ', '', /line 4: task fortnight has no adapter/],
    [
      'a missing prompt file',
      'parser.md',
      'lexer.md',
      /line 10: cannot read .*plans\/prompts\/lexer.md: there is no such file/,
    ],
    ['a directory as a prompt file', '/parser.md', '', /line 10: cannot read .*it is not a file/],
    ['no prompt', '    promptFile: prompts/parser.md\n', '', /line 9: task parser has no prompt/],
    ['a blank prompt', 'promptFile: prompts/parser.md', 'prompt: " "', /line 10: the prompt of task parser is empty/],
    [
      'a prompt that a comment cuts',
      'promptFile: prompts/parser.md',
      'prompt: Fix bug #12 first',
      /line 10: YAML would drop the end/,
    ],
    [
      'a colon in a plain prompt',
      'promptFile: prompts/parser.md',
      'prompt: Fix: the parser',
      /line 10: this is not valid YAML/,
    ],
    ['a forgotten dash', '  - id: parser', '    id: parser', /line 9: the key id is repeated/],
    ['a tab', '    after', '\tafter', /line 11: this is not valid YAML: Tabs/],
    ['a command', '# Tonight', 'verify: rm -rf .', /line 1: verify is not a known key/],
    ['a directory outside', 'review: null', 'dir: ../up', /line 12: the directory ..\/up lies outside/],
    ['a bad branch', '# Tonight', 'onto: a..b', /line 1: "a..b" cannot be the name of a branch/],
    [
      'a branch that cannot be made',
      '# Tonight',
      'onto: main/next',
      /line 1: git cannot make main\/next beside the branch main/,
    ],
    ['a second document', 'review: null', 'review: null\n---\nname: x', /line 13: a second document/],
    ['nothing', PLAN, '', /line 1: the file has no key `tasks`/],
  ]) {
    it(`is refused for ${what}, with its line, before anything starts`, async () => {
      await assert.rejects(submit(PLAN.replace(from, to)), refusal);
      assert.deepEqual(
        [await box.call('plan/list'), box.git('branch', '--list', 'crew/*')],
        [{ plans: [], nextCursor: null }, ''],
      );
    });
  }

  it('is refused past each of its limits', async () => {
    const tasks = (length, keys) =>
      `tasks:\n${Array.from({ length }, (_, index) => `- { id: t${index}, ${keys} }\n`).join('')}`;
    await assert.rejects(read(tasks(2_001, 'prompt: x')), /more than 2000 items/);
    await assert.rejects(open(`# ${'x'.repeat(2 * 1024 * 1024)}`), /over the limit of 2097152 bytes/);
    box.write('plans/large.md', 'x'.repeat(200_000));
    await assert.rejects(read(tasks(20, 'promptFile: large.md')), /line 17: .*over the limit of 3 MiB/);
    await assert.rejects(submit(tasks(1, `adapter: other, prompt: ${'x'.repeat(300_000)}`)), /line 2: .*256 KiB/);
    const levels = Array.from(
      { length: 9 },
      (_, level) => `k${level + 1}: &k${level + 1} [${`*k${level}, `.repeat(9)}]\n`,
    );
    await assert.rejects(read(`k0: &k0 x\n${levels.join('')}`), /alias count/);
    await assert.rejects(read(`tasks: ${'['.repeat(50_000)}`), { remedy: /./ });
    execFileSync('mkfifo', [join(box.repository, 'plans/pipe')]);
    await assert.rejects(read(tasks(1, 'promptFile: pipe')), /it is not a file/);
  });
});
