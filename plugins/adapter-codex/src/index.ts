import type {
  Action,
  Adapter,
  AdapterPlugin,
  HostApi,
  Launch,
  LaunchRequest,
  PermissionMode,
  Screen,
  ScreenLayout,
  ScreenReading,
  ToolServer,
  Vendor,
} from '@crewd/protocol/plugin';
import { answerApproval, hookOverrides } from './hooks.js';
import { interpret } from './interpreter.js';
import type { State } from './interpreter.js';
import { scripted } from './scripted.js';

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

const PERMISSION_ARGS: Record<PermissionMode, string[]> = {
  readonly: ['--sandbox=read-only', '--ask-for-approval=never'],
  default: ['--sandbox=workspace-write', '--ask-for-approval=on-request'],
  max: ['--sandbox=danger-full-access', '--ask-for-approval=never'],
};

const LAYOUT: ScreenLayout = {
  marker: /^›\s/,
  dialogs: [
    [/Trust this folder\?/, 'the folder trust dialog'],
    [/Choose how you want to use Codex/, 'the sign-in dialog; answer it there, or run `codex login`'],
    [/Hooks need review/, 'a review of hooks that it has not seen before'],
    [/Update available/, 'an offer to update'],
    [/Try new model/, 'an offer of a newer model'],
    [/Would you like to /, 'a permission dialog'],
  ],
};

/** Codex refuses a message of over 1,048,576 characters. */
const MAX_PASTE_BYTES = 1_000_000;

/** JSON strings and arrays are TOML too. Codex waits only for a server that is `required`. */
function mcpOverride({ name, command, args, variables }: ToolServer): string {
  const server = {
    command,
    args,
    env_vars: variables,
    enabled: true,
    required: true,
    default_tools_approval_mode: 'approve',
  };
  const fields = Object.entries(server).map(([key, value]) => `${key}=${JSON.stringify(value)}`);
  return `mcp_servers.${name}={${fields.join(',')}}`;
}

function launch(request: LaunchRequest): Launch {
  const { workspace, model, resumeSessionId, permissionMode, workerTools } = request;
  const { effort } = request.options as { effort?: string };
  const overrides = [
    ...hookOverrides(request.hookCommand),
    ...(workerTools ? [mcpOverride(workerTools)] : []),
    'check_for_update_on_startup=false',
    'tui.terminal_title=["run-state"]',
    ...(effort === undefined ? [] : [`model_reasoning_effort="${effort}"`]),
  ];
  return {
    args: [
      ...(resumeSessionId === null ? [] : ['resume', resumeSessionId]),
      // Otherwise the turn runs in a shared server, which outlives the worker.
      '--no-daemon',
      `--cd=${workspace}`,
      ...overrides.flatMap((override) => ['-c', override]),
      ...PERMISSION_ARGS[permissionMode],
      ...(model === null ? [] : [`--model=${model}`]),
      ...request.extraArgs,
    ],
  };
}

/** The composer is drawn before the start-up dialogs are. Only the title tells that they are past. */
function readScreen(host: HostApi, screen: Screen): ScreenReading {
  const reading = host.readComposer(screen, LAYOUT);
  const hasStarted = screen.title !== '' && !screen.title.startsWith('Starting');
  return reading.shows === 'composer' && !hasStarted ? { shows: 'other' } : reading;
}

const codex: AdapterPlugin<State> = (host: HostApi): Adapter<State> => ({
  vendor: VENDOR,
  startupOptions: {
    type: 'object',
    properties: { effort: { enum: ['minimal', 'low', 'medium', 'high', 'xhigh'] } },
    additionalProperties: false,
  },
  launch,
  initialState: ({ at }: LaunchRequest): State => ({
    launchedAt: at,
    sessions: {},
    agents: {},
    isBusy: false,
    hasDelegated: false,
    asks: [],
  }),
  interpret,
  readScreen: (screen) => readScreen(host, screen),
  deliver: (prompt) => host.paste(prompt, { maxBytes: MAX_PASTE_BYTES }),
  // Spelled in the kitty protocol, which Codex always turns on: a bare Esc can be read as the start of a sequence.
  // At any other time than mid-turn, Esc leads to rewinding the conversation.
  interrupt: ({ isBusy }: State): Action[] => (isBusy ? [{ type: 'keys', keys: '\x1b[27u' }] : []),
  answerApproval,
  scripted: scripted(host),
});

export default codex;
