import assert from 'node:assert/strict';
import { ScriptedModel, scriptOf } from '@crewd/conformance';

const tools = [{ name: 'any' }];
const user = (content) => ({ role: 'user', content });
/** For each format: a first request, the same conversation after a tool call, and a housekeeping request. */
const FORMATS = {
  '/v1/messages?beta=true': [
    {
      tools,
      messages: [
        user([
          { type: 'text', text: '<system-reminder>x</system-reminder>' },
          { type: 'text', text: 'work' },
        ]),
      ],
    },
    {
      tools,
      messages: [user('work'), { role: 'assistant', content: [] }, user([{ type: 'tool_result', content: 'out' }])],
    },
    { messages: [user('work')] },
  ],
  '/v1/chat/completions': [
    { tools, messages: [user('<current_datetime>now</current_datetime>\n\nwork')] },
    { tools, messages: [user('work'), { role: 'assistant', content: null }, { role: 'tool', content: 'out' }] },
    { messages: [user('work')] },
  ],
  '/v1/responses': [
    { input: [user([{ text: '<environment_context>x</environment_context>' }]), user([{ text: 'work' }])] },
    { input: [user('work'), { type: 'function_call' }, { type: 'function_call_output', output: 'out' }] },
    { input: [user('work')], text: { format: {} } },
  ],
};

describe('the scripted model', () => {
  let model;
  afterEach(() => model.close());
  const post = (path, body) => fetch(model.url + path, { method: 'POST', body: JSON.stringify(body) });

  for (const [path, [first, second, housekeeping]] of Object.entries(FORMATS)) {
    it(`plays a script on ${path}, and records all but housekeeping`, async () => {
      model = await ScriptedModel.start(
        scriptOf({ work: [{ tool: { name: 'hammer', input: {} } }, { text: 'finished' }] }),
      );
      assert.match(await (await post(path, first)).text(), /hammer/);
      assert.match(await (await post(path, second)).text(), /finished/);
      assert.match(await (await post(path, housekeeping)).text(), /title/);
      const seen = model.requests.map(({ prompts, step, toolResults }) => [prompts, step, toolResults]);
      assert.deepEqual(seen, [
        [['work'], 0, []],
        [['work'], 1, ['out']],
      ]);

      model.script = () => ({ failure: 'quota' });
      const refusal = await post(path, first);
      assert.ok(refusal.status >= 400);
      assert.match(await refusal.text(), /quota|credit/);
    });
  }
});
