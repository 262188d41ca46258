// @ts-check
// The Gemini API's `streamGenerateContent`, for the scripted model.
/** @import { ApiFailure, Completion, Conversation, Utterance, WireFormat } from 'crewd/plugin' */

/**
 * @typedef {{ text?: string, thought?: boolean, functionCall?: object, functionResponse?: { response: object } }} Part
 * @typedef {{ role: 'user' | 'model', parts: Part[] }} Content
 */

const PATH = /\/models\/([^/:]+):streamGenerateContent$/;

/** The violation is what tells a daily quota, which opens a dialog, from a rate limit, which is retried for minutes. */
const DAILY_QUOTA = {
  code: 429,
  status: 'RESOURCE_EXHAUSTED',
  message: 'You exceeded your current quota.',
  details: [
    {
      '@type': 'type.googleapis.com/google.rpc.QuotaFailure',
      violations: [{ quotaId: 'GenerateRequestsPerDayPerProjectPerModel' }],
    },
  ],
};
const BAD_REQUEST = { code: 400, status: 'INVALID_ARGUMENT', message: 'The request is malformed.' };

/**
 * @param {Content} content
 * @returns {Utterance[]} One for each part, since the CLI merges neighbouring messages of one role.
 */
function utterancesOf({ role, parts }) {
  return parts.flatMap(
    /** @returns {Utterance[]} */
    ({ text, thought, functionCall, functionResponse }) => {
      if (functionResponse) return [{ role: 'tool', text: JSON.stringify(functionResponse.response) }];
      if (functionCall) return [{ role: 'assistant', text: '' }];
      if (!text || thought || text.startsWith('<session_context>')) return [];
      return [{ role: role === 'model' ? 'assistant' : 'user', text }];
    },
  );
}

/**
 * @param {unknown} body
 * @param {string} path
 * @returns {Conversation}
 */
function read(body, path) {
  const { contents } = /** @type {{ contents: Content[] }} */ (body);
  // Its errands use the unstreamed method, which is not served. It does without them.
  return { model: PATH.exec(path)?.[1] ?? '', utterances: contents.flatMap(utterancesOf), housekeeping: false };
}

/**
 * @param {Part[]} parts
 * @param {object} [usageMetadata] Makes this the last frame.
 * @returns {string}
 */
function frame(parts, usageMetadata) {
  const candidate = { index: 0, content: { role: 'model', parts }, finishReason: usageMetadata && 'STOP' };
  return `data: ${JSON.stringify({ candidates: [candidate], usageMetadata })}\r\n\r\n`;
}

/**
 * @param {Completion} completion
 * @returns {string[]}
 */
function stream({ reasoning, text, tools, usage }) {
  const calls = tools.map(({ name, input }) => ({ functionCall: { name, args: input } }));
  return [
    ...(reasoning ? [frame([{ text: reasoning, thought: true }])] : []),
    ...text.map((piece) => frame([{ text: piece }])),
    // The scripted model holds back the last two frames, so this one is sent even with no calls.
    frame(calls.length > 0 ? calls : [{ text: '' }]),
    frame([{ text: '' }], {
      promptTokenCount: usage.inputTokens,
      cachedContentTokenCount: usage.cachedInputTokens,
      candidatesTokenCount: usage.outputTokens,
      totalTokenCount: usage.inputTokens + usage.outputTokens,
    }),
  ];
}

/**
 * @param {ApiFailure} failure
 * @returns {{ status: number, body: unknown }}
 */
function fail(failure) {
  const error = failure === 'quota' ? DAILY_QUOTA : BAD_REQUEST;
  return { status: error.code, body: { error } };
}

/** @type {WireFormat} */
export const geminiFormat = { serves: (path) => PATH.test(path), read, stream, fail };
