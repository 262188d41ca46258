import type { Action, Adapter, AdapterPlugin, HostApi, LaunchRequest, Vendor } from '@crewd/protocol/plugin';
import { readCall } from './calls.js';
import { deliver, interrupt } from './delivery.js';
import { answerApproval } from './hooks.js';
import { interpret } from './interpreter.js';
import { launch } from './launch.js';
import { readScreen } from './screen.js';
import { scripted } from './scripted.js';
import { settingsFiles } from './settings.js';
import { checkSetup, commandRules, keysOf, pasteObstacle } from './setup.js';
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
    'CLAUDE_AUTOCOMPACT_*',
    'CLAUDE_AX_*',
    'CLAUDE_BASH_*',
    'DISABLE_*',
    'ENABLE_TOOL_SEARCH',
    'MAX_THINKING_TOKENS',
    'MAX_MCP_OUTPUT_TOKENS',
    'API_TIMEOUT_MS',
    'MCP_TIMEOUT',
    'MCP_TOOL_TIMEOUT',
    'BASH_DEFAULT_TIMEOUT_MS',
    'BASH_MAX_*',
    'USE_BUILTIN_RIPGREP',
    'OTEL_*',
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

/** Why this launch has no hooks module, or undefined if it has one. */
function whyNoModule(host: HostApi, request: LaunchRequest): string | undefined {
  const check = checkSetup(host, request);
  return 'via' in check && check.via === 'paste' ? check.reason : undefined;
}

function initialState(host: HostApi, request: LaunchRequest): State {
  const reason = whyNoModule(host, request);
  // A launch with the module leaves these rules for the module to override.
  const needsModule = reason === undefined && request.permissionMode === 'readonly' && commandRules(request).length > 0;
  return {
    launchedAt: request.at,
    delivery: {
      via: 'undecided',
      whyNoModule: reason ?? null,
      obstacle: pasteObstacle(host, request) ?? null,
      needsModule,
    },
    keys: keysOf(host, request),
    sessions: {},
    turn: null,
    stoppedAt: 0,
    idleSince: null,
    promptAt: 0,
    agents: {},
    stoppedAgents: [],
    asks: [],
    calls: {},
  };
}

const claude: AdapterPlugin<State> = (host: HostApi): Adapter<State> => ({
  vendor: VENDOR,
  startupOptions: {
    type: 'object',
    properties: { effort: { enum: ['low', 'medium', 'high', 'xhigh', 'max'] }, appendSystemPrompt: { type: 'string' } },
    additionalProperties: false,
  },
  settingsFiles,
  checkSetup: (request) => checkSetup(host, request),
  launch: (request) => launch(request, whyNoModule(host, request) === undefined),
  initialState: (request) => initialState(host, request),
  interpret: (state, evidence) => interpret(host, state, evidence),
  readScreen: (screen, state) => readScreen(host, screen, state),
  deliver: (prompt, state) => deliver(host, prompt, state),
  interrupt,
  clearComposer: (): Action[] => [{ type: 'keys', keys: '\x03' }],
  answerApproval,
  readCall: (call) => readCall(host, call),
  scripted: scripted(host),
});

export default claude;
