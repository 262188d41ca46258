import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type {
  Action,
  Adapter,
  AdapterPlugin,
  ApprovalAnswer,
  Delivery,
  HostApi,
  Launch,
  LaunchRequest,
  Prompt,
  Screen,
  ScreenReading,
  SetupCheck,
  SetupRequest,
  ToolServer,
  Vendor,
} from '@crewd/protocol/plugin';
import { readCall } from './calls.js';
import { interpret } from './interpreter.js';
import type { State } from './interpreter.js';
import { BRIDGE_VARIABLE } from './messages.js';
import type { BridgeSettings, Order } from './messages.js';
import { scripted } from './scripted.js';
import { settingsFiles, VARIABLES, variablesFor } from './variables.js';

const VENDOR: Vendor = {
  title: 'omp',
  command: 'omp',
  install: 'bun install -g @oh-my-pi/pi-coding-agent',
  versionArgs: ['--version'],
  variables: VARIABLES,
  markers: ['PI_SESSION_*', 'PI_ARTIFACTS_DIR'],
  hidesApprovals: true,
  // It spends most of a minute on a prompt of several hundred kilobytes.
  receiptTimeoutMs: 180_000,
};

/** Settings for this process only. JSON is YAML, which is what omp reads. */
const OVERLAY = {
  startup: { setupWizard: false, quiet: true, checkUpdate: false },
  // Or the worker would take over the newest session in its directory, which may be the user's or the leader's.
  autoResume: false,
  // The run's permission mode decides what it may do, and nobody is there to accept a plan.
  plan: { defaultOnStartup: false },
  // Its dialog would hold the turn open, and cannot be aborted. The model asks in its answer instead.
  ask: { enabled: false },
  // Background work cannot be interrupted, so subagents and commands finish inside their turn.
  async: { enabled: false },
  bash: { autoBackground: { enabled: false } },
  // A prompt stays literal: no word in it adds instructions.
  magicKeywords: { enabled: false },
  extensionHandlers: { toolCallTimeoutMs: 86_400_000 },
  // Each tool is then called by its own name, which is what the bridge judges.
  tools: { xdev: false },
};

/** How many of the last rows a selector's footer can be in. */
const FOOTER_ROWS = 4;

/** The one way to add an MCP server for a single launch is in an extension's package. */
function toolPackage({ name, command, args }: ToolServer): Record<string, string> {
  return {
    'tools/package.json': JSON.stringify({
      name: 'crew-worker-tools',
      type: 'module',
      omp: { extensions: ['index.js'] },
    }),
    'tools/index.js': 'export default () => undefined;\n',
    'tools/.mcp.json': JSON.stringify({ mcpServers: { [name]: { command, args } } }),
  };
}

function launch(host: HostApi, request: LaunchRequest): Launch {
  const { directory, model, resumeSessionId, permissionMode, bridgeSocket, bridgeHelper, workerTools } = request;
  const { thinking, appendSystemPrompt } = request.options as { thinking?: string; appendSystemPrompt?: string };
  const flags = {
    '--extension': fileURLToPath(new URL('bridge/index.js', import.meta.url)),
    '--config': join(directory, 'overlay.yml'),
    // The bridge does the asking.
    '--approval-mode': 'yolo',
    '--resume': resumeSessionId,
    '--model': model,
    '--thinking': thinking,
    // As a file, since omp reads text that happens to name a file as that file.
    '--append-system-prompt': appendSystemPrompt && join(directory, 'system-prompt.md'),
  };
  const toolNames = workerTools?.tools.map((tool) => `mcp__${workerTools.name}_${tool}`) ?? [];
  const settings: BridgeSettings = {
    socket: bridgeSocket,
    helper: bridgeHelper,
    permissionMode,
    workerTools: toolNames,
  };
  return {
    args: [
      '--no-title',
      ...host.flags(flags),
      ...(workerTools ? [`--extension=${join(directory, 'tools')}`] : []),
      ...request.extraArgs,
    ],
    variables: variablesFor(request),
    env: { [BRIDGE_VARIABLE]: JSON.stringify(settings) },
    files: {
      'overlay.yml': JSON.stringify(OVERLAY),
      ...(workerTools && toolPackage(workerTools)),
      ...(appendSystemPrompt && { 'system-prompt.md': appendSystemPrompt }),
    },
  };
}

/** The composer's look depends on the theme, so the bridge is asked instead. No key is ever typed into it. */
function readScreen({ rows }: Screen, { status }: State): ScreenReading {
  if (status === null) return { shows: 'other' };
  if (!status.hasModel) return { shows: 'dialog', detail: 'that it has no model to use; type /login or /model there' };
  const footer = rows.filter((row) => /\w/.test(row)).slice(-FOOTER_ROWS);
  if (footer.some((row) => /enter select\s+esc cancel/i.test(row))) return { shows: 'dialog', detail: 'a question' };
  return { shows: 'composer' };
}

function checkSetup({ delivery }: SetupRequest): SetupCheck {
  if (delivery !== 'paste') return { via: 'channel', reason: 'omp always loads the extension that Crew gives it' };
  return {
    refusal: 'adapters.omp.delivery is "paste", and Crew never types into omp',
    remedy: 'Remove that key from crew.json.',
  };
}

function order(message: Order): Action[] {
  return [{ type: 'bridge', message }];
}

const omp: AdapterPlugin<State> = (host: HostApi): Adapter<State> => ({
  vendor: VENDOR,
  startupOptions: {
    type: 'object',
    properties: {
      thinking: { enum: ['off', 'minimal', 'low', 'medium', 'high', 'xhigh'] },
      appendSystemPrompt: { type: 'string' },
    },
    additionalProperties: false,
  },
  settingsFiles,
  checkSetup,
  launch: (request) => launch(host, request),
  initialState: (): State => ({ status: null }),
  interpret,
  readScreen,
  deliver: ({ text }: Prompt): Delivery => ({ via: 'bridge', message: { order: 'prompt', text } satisfies Order }),
  interrupt: (): Action[] => order({ order: 'abort' }),
  answerApproval: ({ key, decision, reason }: ApprovalAnswer): Action[] =>
    order({ order: 'decide', key, decision, reason }),
  readCall: (call) => readCall(host, call),
  scripted,
});

export default omp;
