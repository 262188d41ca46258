import { join } from 'node:path';
import type {
  Action,
  Adapter,
  AdapterPlugin,
  HostApi,
  Launch,
  LaunchRequest,
  PasteLimits,
  PermissionMode,
  ToolServer,
  Vendor,
} from '@crewd/protocol/plugin';
import { answerApproval, hookSettings } from './hooks.js';
import { interpret } from './interpreter.js';
import { readScreen } from './screen.js';
import { scripted } from './scripted.js';
import type { State } from './state.js';

const VENDOR: Vendor = {
  title: 'Claude Code',
  command: 'claude',
  install: 'npm install -g @anthropic-ai/claude-code',
  versionArgs: ['--version'],
  variables: [
    'ANTHROPIC_*',
    'CLAUDE_CONFIG_DIR',
    'CLAUDE_CODE_*',
    'DISABLE_*',
    'MAX_THINKING_TOKENS',
    'API_TIMEOUT_MS',
  ],
  markers: [
    'CLAUDE_CODE_ENTRYPOINT',
    'CLAUDE_CODE_SESSION_*',
    'CLAUDE_CODE_CHILD_SESSION',
    'CLAUDE_CODE_SSE_PORT',
    'CLAUDE_CODE_EXECPATH',
    'CLAUDE_CODE_MESSAGING_*',
  ],
};

/** Always passed: the vendor's own default, `auto`, sends extra model requests and can stop on a dialog mid-turn. */
const PERMISSION_ARGS: Record<PermissionMode, string[]> = {
  readonly: ['--permission-mode=dontAsk', '--disallowedTools=Edit,Write,NotebookEdit'],
  default: ['--permission-mode=acceptEdits'],
  max: ['--permission-mode=bypassPermissions'],
};

const PASTE_LIMITS: PasteLimits = {
  // The composer slows with the square of its length: this much takes about ten seconds.
  maxBytes: 256 * 1024,
  // A larger piece may be wrapped in a tag that tells the model to give it less authority, and a piece with a line that
  // ends in an image's name has that line swapped for the image.
  pieces: { chars: 700, lines: 2, breakAt: /(?<=\.(?:pn|jpe?|gi|web))(?=[gfp]\b)/i },
};

/** The server inherits the whole environment. Without `alwaysLoad`, the model would have to search for its tools. */
function mcpConfig({ name, command, args }: ToolServer): string {
  return JSON.stringify({ mcpServers: { [name]: { command, args, alwaysLoad: true } } });
}

function launch(request: LaunchRequest): Launch {
  const { directory, model, resumeSessionId, freshId, permissionMode, workerTools } = request;
  const { effort, appendSystemPrompt } = request.options as { effort?: string; appendSystemPrompt?: string };
  // A rule rather than `--add-dir`, which would have a person asked to trust that directory.
  const permissions = { allow: [`Read(/${join(directory, 'messages')}/**)`] };
  if (workerTools) permissions.allow.push(`mcp__${workerTools.name}`);
  return {
    args: [
      `--settings=${join(directory, 'settings.json')}`,
      resumeSessionId === null ? `--session-id=${freshId}` : `--resume=${resumeSessionId}`,
      ...(workerTools ? [`--mcp-config=${join(directory, 'mcp.json')}`] : []),
      ...PERMISSION_ARGS[permissionMode],
      ...(model === null ? [] : [`--model=${model}`]),
      ...(effort === undefined ? [] : [`--effort=${effort}`]),
      ...(appendSystemPrompt === undefined ? [] : [`--append-system-prompt=${appendSystemPrompt}`]),
      ...request.extraArgs,
    ],
    files: {
      'settings.json': JSON.stringify({ ...hookSettings(request.hookCommand), permissions }),
      ...(workerTools && { 'mcp.json': mcpConfig(workerTools) }),
    },
  };
}

const claude: AdapterPlugin<State> = (host: HostApi): Adapter<State> => ({
  vendor: VENDOR,
  startupOptions: {
    type: 'object',
    properties: { effort: { enum: ['low', 'medium', 'high', 'xhigh', 'max'] }, appendSystemPrompt: { type: 'string' } },
    additionalProperties: false,
  },
  launch,
  initialState: ({ at }: LaunchRequest): State => ({
    launchedAt: at,
    sessions: {},
    turn: null,
    stoppedAt: 0,
    idleSince: null,
    promptAt: 0,
    agents: {},
    stoppedAgents: [],
    asks: [],
    calls: {},
  }),
  interpret: (state, evidence) => interpret(host, state, evidence),
  readScreen: (screen) => readScreen(host, screen),
  // The first prompt is typed too: as an argument it would show in `ps`.
  deliver: (prompt) => host.paste(prompt, PASTE_LIMITS),
  interrupt: (): Action[] => [{ type: 'keys', keys: '\x1b' }],
  clearComposer: (): Action[] => [{ type: 'keys', keys: '\x03' }],
  answerApproval,
  scripted: scripted(host),
});

export default claude;
