// @ts-check
/** @import { ScriptedVendor, Utterance, WireFormat } from 'crewd/plugin' */

/**
 * The toy's own dialect. A vendor that speaks Anthropic Messages, OpenAI Responses or OpenAI Chat needs none.
 *
 * @type {WireFormat}
 */
const toyFormat = {
  serves: (path) => path === '/toy/chat',
  read: (body) => ({
    model: 'toy',
    utterances: /** @type {{ messages: Utterance[] }} */ (body).messages,
    housekeeping: false,
  }),
  stream: ({ text, tools, usage }) =>
    [...text.map((piece) => ({ text: piece })), { tools }, { usage }].map(
      (data) => `data: ${JSON.stringify(data)}\n\n`,
    ),
  fail: (failure) => ({ status: failure === 'quota' ? 429 : 400, body: { error: failure } }),
};

/** @type {ScriptedVendor} */
export const scripted = {
  setup: ({ modelUrl }) => ({ env: { TOY_MODEL_URL: `${modelUrl}/toy/chat` }, files: {} }),
  wireFormats: [toyFormat],
  hasStartupDialog: false,
  personalFiles: (instruction) => ({ '.toy/instructions.md': instruction }),
  write: (path, content) => ({ name: 'write_file', input: { path, content } }),
};
