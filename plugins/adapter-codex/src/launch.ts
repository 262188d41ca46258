import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { HostApi, Launch, LaunchRequest, PermissionMode, ToolServer } from '@crewd/protocol/plugin';
import { parseExtraArgs } from './extra-args.js';
import { hookOverrides, PERMISSION_HOOK, ROLLOUT_HOOKS } from './hooks.js';
import { variablesFor } from './settings.js';
import { checkSetup, pasteObstacle } from './setup.js';
import type { Plan } from './wire.js';

const WRAPPER: string = fileURLToPath(new URL('wrapper/main.js', import.meta.url));
const PLAN_FILE = 'codex-plan.json';

const PERMISSIONS: Record<PermissionMode, { sandbox: string; approvalPolicy: string }> = {
  readonly: { sandbox: 'read-only', approvalPolicy: 'never' },
  default: { sandbox: 'workspace-write', approvalPolicy: 'on-request' },
  max: { sandbox: 'danger-full-access', approvalPolicy: 'never' },
};
/** Otherwise a model may grant requests, which some accounts get by default. */
const REVIEWER = 'user';

/** Each of these dialogs would hold a worker up until a person answers it. */
const NO_OFFERS = ['check_for_update_on_startup=false', 'notice.hide_rate_limit_model_nudge=true'];

/** A TUI that is given one of these refuses to resume a conversation on an app-server. */
const SERVER_ONLY_KEY = /^(sandbox_workspace_write|permissions|network)\b/;

function asArgs(overrides: string[]): string[] {
  return overrides.flatMap((override) => ['-c', override]);
}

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

/** For the process that runs the agent. They follow the user's, so that no table of theirs replaces Crew's server. */
function agentArgs({ hookCommand, workerTools }: LaunchRequest, hooks: string[], userArgs: string[]): string[] {
  const tools = workerTools ? [mcpOverride(workerTools)] : [];
  return [...asArgs(hookOverrides(hookCommand, hooks)), ...userArgs, ...asArgs(tools)];
}

function tuiArgs({ resumeSessionId, workspace, model, options }: LaunchRequest): string[] {
  const { effort } = options as { effort?: string };
  return [
    ...(resumeSessionId === null ? [] : ['resume', resumeSessionId]),
    // Without it, a TUI on an app-server opens an untrusted folder unasked.
    `--cd=${workspace}`,
    ...asArgs([...NO_OFFERS, ...(effort === undefined ? [] : [`model_reasoning_effort="${effort}"`])]),
    ...(model === null ? [] : [`--model=${model}`]),
  ];
}

function pasteArgs(request: LaunchRequest): string[] {
  const { sandbox, approvalPolicy } = PERMISSIONS[request.permissionMode];
  return [
    ...tuiArgs(request),
    // Otherwise the turn runs in a shared server, which outlives the worker.
    '--no-daemon',
    `--sandbox=${sandbox}`,
    `--ask-for-approval=${approvalPolicy}`,
    ...agentArgs(request, [PERMISSION_HOOK, ...ROLLOUT_HOOKS], request.extraArgs),
    ...asArgs([`approvals_reviewer="${REVIEWER}"`, 'tui.terminal_title=["run-state"]']),
  ];
}

function planFor(host: HostApi, request: LaunchRequest): Plan {
  const { bridgeHelper, bridgeSocket, delivery, permissionMode } = request;
  const options = parseExtraArgs(request.extraArgs);
  const forServer = options.filter(({ flag, override }) => override || flag === '--strict-config');
  const forTui = options.filter(({ override }) => !SERVER_ONLY_KEY.test(override?.key ?? ''));
  const userArgs = forServer.flatMap(({ words }) => words);
  return {
    bridgeHelper,
    bridgeSocket,
    // The server's own requests carry no reason for a denial. The hook does, and it runs first.
    serverArgs: ['app-server', ...agentArgs(request, [PERMISSION_HOOK], userArgs)],
    tuiArgs: [...tuiArgs(request), ...forTui.flatMap(({ words }) => words)],
    permissions: { ...PERMISSIONS[permissionMode], approvalsReviewer: REVIEWER },
    fallbackRefusal:
      delivery === 'channel' ? 'adapters.codex.delivery is "channel"' : (pasteObstacle(host, request) ?? null),
  };
}

/** Why prompts are pasted from the start. Undefined if the channel is tried. */
export function pasteReason(host: HostApi, request: LaunchRequest): string | undefined {
  const check = checkSetup(host, request);
  return 'via' in check && check.via === 'paste' ? check.reason : undefined;
}

/** `args` are always those for pasting: the wrapper uses them only to fall back. */
export function launch(host: HostApi, request: LaunchRequest): Launch {
  const direct = { args: pasteArgs(request), variables: variablesFor(request) };
  if (pasteReason(host, request) !== undefined) return direct;
  return {
    ...direct,
    wrapper: [process.execPath, WRAPPER, join(request.directory, PLAN_FILE)],
    files: { [PLAN_FILE]: JSON.stringify(planFor(host, request)) },
  };
}
