// The Gemini API's `streamGenerateContent`, for the scripted model.
import type { Completion, Conversation, Utterance, WireFormat } from '@crewd/protocol/plugin';

interface Part {
  text?: string;
  thought?: boolean;
  functionCall?: object;
  functionResponse?: { response: object };
}

interface Content {
  role: 'user' | 'model';
  parts: Part[];
}

const PATH = /\/models\/([^/:]+):streamGenerateContent$/;

/** The violation is what tells a daily quota from a rate limit, which is retried for minutes. */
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

/** Gives one for each part, since the CLI merges neighbouring messages of one role. */
function utterancesOf({ role, parts }: Content): Utterance[] {
  return parts.flatMap(({ text, thought, functionCall, functionResponse }): Utterance[] => {
    if (functionResponse) return [{ role: 'tool', text: JSON.stringify(functionResponse.response) }];
    if (functionCall) return [{ role: 'assistant', text: '' }];
    if (!text || thought || text.startsWith('<session_context>')) return [];
    return [{ role: role === 'model' ? 'assistant' : 'user', text }];
  });
}

/** One with `usageMetadata` is the last. */
function frame(parts: Part[], usageMetadata?: object): string {
  const candidate = { index: 0, content: { role: 'model', parts }, finishReason: usageMetadata && 'STOP' };
  return `data: ${JSON.stringify({ candidates: [candidate], usageMetadata })}\r\n\r\n`;
}

export const geminiFormat: WireFormat = {
  serves: (path) => PATH.test(path),
  // Its errands use the unstreamed method, which is not served. It does without them.
  read: (body, path): Conversation => ({
    model: PATH.exec(path)![1]!,
    utterances: (body as { contents: Content[] }).contents.flatMap(utterancesOf),
    housekeeping: false,
  }),
  stream({ reasoning, text, tools, usage }: Completion): string[] {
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
  },
  fail(failure) {
    const error = failure === 'quota' ? DAILY_QUOTA : BAD_REQUEST;
    return { status: error.code, body: { error } };
  },
};
