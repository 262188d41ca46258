import type {
  Action,
  Adapter,
  AdapterPlugin,
  ApprovalAnswer,
  Delivery,
  HostApi,
  LaunchRequest,
  Prompt,
  Vendor,
} from '@crewd/protocol/plugin';
import { readCall } from './calls.js';
import { answerHook } from './hooks.js';
import { interpret } from './interpreter.js';
import { launch, pasteReason } from './launch.js';
import { readScreen } from './screen.js';
import { scripted } from './scripted.js';
import { settingsFiles } from './settings.js';
import { checkSetup, DEFAULT_KEYS, keysFor } from './setup.js';
import type { State } from './state.js';
import { REQUEST_KEY_PREFIX } from './wire.js';
import type { Command } from './wire.js';

const VENDOR: Vendor = {
  title: 'Codex',
  command: 'codex',
  install: 'npm install -g @openai/codex',
  versionArgs: ['--version'],
  variables: ['OPENAI_*', 'CODEX_*'],
  markers: ['CODEX_SANDBOX*', 'CODEX_THREAD_ID', 'CODEX_SESSION_ID', 'CODEX_CI', 'CODEX_MANAGED_*'],
  readyOnComposer: true,
  hidesApprovals: true,
};

/** Codex refuses a message of over 1,048,576 characters. */
const MAX_PROMPT_BYTES = 1_000_000;

function initialState(host: HostApi, request: LaunchRequest): State {
  const reason = pasteReason(host, request);
  const channel = { hasThread: false, turnId: null, sentId: null, totals: {}, tools: {} };
  return {
    launchedAt: request.at,
    sessions: {},
    agents: {},
    isBusy: false,
    hasDelegated: false,
    asks: [],
    keys: keysFor(host, request),
    ...(reason === undefined ? { channel } : { pasteReason: reason }),
  };
}

function deliver(host: HostApi, prompt: Prompt, { channel, keys = DEFAULT_KEYS }: State): Delivery {
  if (!channel) return { ...host.paste(prompt, { maxBytes: MAX_PROMPT_BYTES }), submit: keys.submit } as Delivery;
  const { messageId, text } = prompt;
  const command = (sent: string): Command => ({ type: 'prompt', messageId, text: sent });
  if (Buffer.byteLength(text) <= MAX_PROMPT_BYTES) return { via: 'bridge', message: command(text) };
  const { pointer, files } = host.inFile(prompt);
  return { via: 'bridge', message: command(pointer), files };
}

function interrupt({ channel, isBusy, keys = DEFAULT_KEYS }: State): Action[] {
  // At any other time than mid-turn, Esc leads to rewinding the conversation.
  if (!channel) return isBusy ? [{ type: 'keys', keys: keys.interrupt }] : [];
  const { turnId } = channel;
  return turnId === null ? [] : [{ type: 'bridge', message: { type: 'interrupt', turnId } satisfies Command }];
}

function answerApproval(answer: ApprovalAnswer): Action[] {
  const { key, decision, reason } = answer;
  if (!key.startsWith(REQUEST_KEY_PREFIX)) return answerHook(answer);
  return [{ type: 'bridge', message: { type: 'answer', key, decision, reason } satisfies Command }];
}

const codex: AdapterPlugin<State> = (host: HostApi): Adapter<State> => ({
  vendor: VENDOR,
  startupOptions: {
    type: 'object',
    properties: { effort: { enum: ['minimal', 'low', 'medium', 'high', 'xhigh', 'max', 'ultra'] } },
    additionalProperties: false,
  },
  settingsFiles,
  checkSetup: (request) => checkSetup(host, request),
  launch: (request) => launch(host, request),
  initialState: (request) => initialState(host, request),
  interpret,
  readScreen: (screen, state) => readScreen(host, screen, state),
  deliver: (prompt, state) => deliver(host, prompt, state),
  interrupt,
  answerApproval,
  readCall: (call) => readCall(host, call),
  // After a hook that decides nothing, the app-server asks.
  askInFull: (key: string): Action[] => [{ type: 'reply', callId: key, output: '{}' }],
  scripted: scripted(host),
});

export default codex;
