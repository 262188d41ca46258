import type {
  Action,
  Adapter,
  AdapterPlugin,
  ApprovalAnswer,
  Delivery,
  HostApi,
  PasteLimits,
  Prompt,
  Screen,
  Vendor,
} from '@crewd/protocol/plugin';
import { answerDialog } from './approvals.js';
import { readCall } from './calls.js';
import { interpret } from './interpreter.js';
import { launch } from './launch.js';
import type { Order } from './messages.js';
import { readScreen } from './screen.js';
import { scripted } from './scripted.js';
import { checkSetup, settingsFiles } from './setup.js';
import { initialState, withDefaults } from './state.js';
import type { State, StoredState } from './state.js';

const VENDOR: Vendor = {
  title: 'Copilot',
  command: 'copilot',
  install: 'npm install -g @github/copilot',
  versionArgs: ['--version'],
  // On Linux its sign-in is in the keyring, which it reaches through D-Bus; or it borrows that of `gh`.
  variables: `COPILOT_* GITHUB_COPILOT_* GH_TOKEN GITHUB_TOKEN GH_HOST GH_CONFIG_DIR CODESPACES DBUS_SESSION_BUS_ADDRESS
    OTEL_* USE_BUILTIN_RIPGREP USE_TGREP* TGREP_* PLAIN_DIFF VISUAL EDITOR`.split(/\s+/),
  // The last three are no markers, but each would approve requests whatever the run's permission mode.
  markers: `COPILOT_AGENT_SESSION_ID COPILOT_CLI COPILOT_RUN_APP COPILOT_LOADER_PID
    COPILOT_ALLOW_ALL COPILOT_ASSISTED_APPROVAL COPILOT_PLAN_THEN_AUTOPILOT`.split(/\s+/),
  readyOnComposer: true,
  // It holds a prompt back, and records nothing, while it gives a slow MCP server two tries of a minute each.
  receiptTimeoutMs: 150_000,
};

const PASTE_LIMITS: PasteLimits = {
  // From 20 KiB, Copilot swaps a paste for a file of its own. Naming a file ourselves is dependable.
  maxBytes: 16 * 1024,
  // A shell command; a first word whose only slash leads it; a word that quits or opens a view; a file to attach.
  commands: /^!|^\/[^\s/]*(\s|$)|^(exit( print)?|quit|help|[?$]|\S+\.(png|jpe?g|gif|webp|heic|pdf)['"]?)$/i,
};

/** Interrupts while Copilot is busy, and empties the composer while it is idle. */
const CTRL_C: Action = { type: 'keys', keys: '\x03' };
/** Vim's normal mode drops a paste. These keys leave it, also from a half-typed command, and change nothing otherwise. */
const INSERT_MODE_KEYS = 'ii\x7f\x7f';
/** Copilot holds a paste back for 250 ms unless a key follows it. This one moves nothing there. */
const END_KEY = '\x1b[F';

function deliver(host: HostApi, prompt: Prompt, { channel }: State): Delivery {
  const { messageId, text } = prompt;
  if (channel !== 'off') return { via: 'bridge', message: { order: 'prompt', messageId, text } satisfies Order };
  const delivery = host.paste(prompt, PASTE_LIMITS);
  return delivery.via === 'composer' ? { ...delivery, keys: INSERT_MODE_KEYS + delivery.keys + END_KEY } : delivery;
}

function order(message: Order): Action[] {
  return [{ type: 'bridge', message }];
}

function interrupt({ channel }: StoredState): Action[] {
  return channel === 'up' ? order({ order: 'abort' }) : [CTRL_C];
}

function answerApproval(host: HostApi, answer: ApprovalAnswer, state: State, screen: Screen): Action[] | null {
  const { key, decision, reason } = answer;
  return state.channel === 'up'
    ? order({ order: 'decide', key, decision, reason })
    : answerDialog(host, answer, state, screen);
}

const copilot: AdapterPlugin<StoredState> = (host: HostApi): Adapter<StoredState> => ({
  vendor: VENDOR,
  startupOptions: {
    type: 'object',
    properties: { effort: { enum: ['low', 'medium', 'high', 'xhigh'] } },
    additionalProperties: false,
  },
  settingsFiles,
  checkSetup,
  launch,
  initialState,
  interpret: (state, evidence) => interpret(withDefaults(state), evidence),
  readScreen: (screen, state) => readScreen(host, screen, withDefaults(state)),
  deliver: (prompt, state) => deliver(host, prompt, withDefaults(state)),
  interrupt,
  clearComposer: (): Action[] => [CTRL_C],
  answerApproval: (answer, state, screen) => answerApproval(host, answer, withDefaults(state), screen),
  readCall,
  // A SIGTERM during a tool call is followed by one more model request.
  exit: (state: StoredState): Action[] => (state.isBusy ? interrupt(state) : []),
  scripted: scripted(host),
});

export default copilot;
