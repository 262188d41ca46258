import { join, resolve } from 'node:path';
import type {
  Action,
  Adapter,
  AdapterPlugin,
  Delivery,
  HostApi,
  Launch,
  LaunchRequest,
  PermissionMode,
  Prompt,
  ToolServer,
  Vendor,
} from '@crewd/protocol/plugin';
import { interpret } from './interpreter.js';
import type { State } from './interpreter.js';
import { answerApproval, readScreen } from './screen.js';
import { scripted } from './scripted.js';

const VENDOR: Vendor = {
  title: 'Copilot',
  command: 'copilot',
  install: 'npm install -g @github/copilot',
  versionArgs: ['--version'],
  variables: ['COPILOT_*', 'GH_TOKEN', 'GITHUB_TOKEN', 'GH_HOST'],
  // The last is no marker, but it would approve everything whatever the run's permission mode.
  markers: ['COPILOT_AGENT_SESSION_ID', 'COPILOT_CLI', 'COPILOT_RUN_APP', 'COPILOT_LOADER_PID', 'COPILOT_ALLOW_ALL'],
  readyOnComposer: true,
};

const PERMISSION_ARGS: Record<PermissionMode, string[]> = {
  readonly: ['--deny-tool=write', '--deny-tool=shell'],
  default: ['--allow-tool=write'],
  max: ['--allow-all'],
};

/** From about 20 KiB, Copilot sometimes swaps a paste for a file of its own. Naming a file ourselves is dependable. */
const MAX_PASTE_BYTES = 16 * 1024;
/** Interrupts while Copilot is busy, and empties the composer while it is idle. */
const CTRL_C: Action = { type: 'keys', keys: '\x03' };

/** Copilot holds a paste back for 250 ms unless a key follows it. This one moves nothing there. */
const END_KEY = '\x1b[F';

function deliver(host: HostApi, prompt: Prompt): Delivery {
  const delivery = host.paste(prompt, { maxBytes: MAX_PASTE_BYTES });
  return delivery.via === 'composer' ? { ...delivery, keys: delivery.keys + END_KEY } : delivery;
}

/** The server inherits the environment. */
function mcpConfig({ name, command, args }: ToolServer): string {
  return JSON.stringify({ mcpServers: { [name]: { type: 'stdio', command, args, tools: ['*'] } } });
}

function launch(request: LaunchRequest): Launch {
  const { directory, hookCommand, model, resumeSessionId, freshId, permissionMode, workerTools } = request;
  const { effort } = request.options as { effort?: string };
  const hooks = {
    sessionStart: [{ type: 'command', bash: `${hookCommand} notify sessionStart` }],
    // It need do nothing: with any hook set, Copilot writes the turn's end into its transcript.
    agentStop: [{ type: 'command', bash: 'true' }],
  };
  return {
    args: [
      resumeSessionId === null ? `--session-id=${freshId}` : `--resume=${resumeSessionId}`,
      `--plugin-dir=${join(directory, 'plugin')}`,
      `--add-dir=${join(directory, 'messages')}`,
      '--no-auto-update',
      ...(workerTools
        ? [`--additional-mcp-config=@${join(directory, 'mcp.json')}`, `--allow-tool=${workerTools.name}`]
        : []),
      ...PERMISSION_ARGS[permissionMode],
      ...(model === null ? [] : [`--model=${model}`]),
      ...(effort === undefined ? [] : [`--reasoning-effort=${effort}`]),
      ...request.extraArgs,
    ],
    files: {
      'plugin/plugin.json': JSON.stringify({ name: 'crew', version: '1.0.0', hooks: 'hooks.json' }),
      'plugin/hooks.json': JSON.stringify({ version: 1, hooks }),
      ...(workerTools && { 'mcp.json': mcpConfig(workerTools) }),
    },
  };
}

const copilot: AdapterPlugin<State> = (host: HostApi): Adapter<State> => ({
  vendor: VENDOR,
  startupOptions: {
    type: 'object',
    properties: { effort: { enum: ['low', 'medium', 'high', 'xhigh'] } },
    additionalProperties: false,
  },
  launch,
  initialState: ({ at, env, workspace }: LaunchRequest): State => ({
    launchedAt: at,
    stateDirectory: resolve(workspace, env.COPILOT_HOME || `${env.HOME}/.copilot`),
    sessions: {},
    isBusy: false,
    isInCall: false,
    wasAborted: false,
    unannounced: [],
    asks: [],
  }),
  interpret,
  readScreen: (screen, state) => readScreen(host, screen, state),
  deliver: (prompt) => deliver(host, prompt),
  interrupt: (): Action[] => [CTRL_C],
  clearComposer: (): Action[] => [CTRL_C],
  answerApproval: (answer, state, screen) => answerApproval(host, answer, state, screen),
  // A SIGTERM during a tool call is followed by one more model request.
  exit: ({ isBusy }: State): Action[] => (isBusy ? [CTRL_C] : []),
  scripted: scripted(host),
});

export default copilot;
