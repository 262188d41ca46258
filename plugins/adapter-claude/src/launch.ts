import { join } from 'node:path';
import type { Launch, LaunchRequest, PermissionMode, ToolServer } from '@crewd/protocol/plugin';
import { moduleFiles } from './channel.js';
import { hooksOf } from './hooks.js';
import { extraLayer, splitExtraArgs } from './settings.js';
import { commandRules, variablesFor } from './setup.js';

/**
 * Always passed: the vendor's own default, `auto`, sends extra model requests and can stop on a dialog mid-turn. Work in
 * a worktree of Claude Code's own would be missing from the run's diff.
 */
const PERMISSION_ARGS: Record<PermissionMode, string[]> = {
  readonly: ['--permission-mode=dontAsk', '--disallowedTools=Edit,Write,NotebookEdit,EnterWorktree'],
  default: ['--permission-mode=acceptEdits', '--disallowedTools=EnterWorktree'],
  max: ['--permission-mode=bypassPermissions', '--disallowedTools=EnterWorktree'],
};

/** The server inherits the whole environment. Without `alwaysLoad`, the model would have to search for its tools. */
function mcpConfig({ name, command, args }: ToolServer): string {
  return JSON.stringify({ mcpServers: { [name]: { command, args, alwaysLoad: true } } });
}

/** Crew's settings for this process, joined to those that the user gives with `--settings`. */
function settingsFor(request: LaunchRequest, hasModule: boolean): object {
  const { directory, hookCommand, permissionMode, workerTools } = request;
  const theirs = extraLayer(request)[0]?.settings ?? {};
  const hooks = { ...theirs.hooks };
  for (const [event, hook] of Object.entries(hooksOf(hookCommand))) hooks[event] = [...(hooks[event] ?? []), hook];
  const isReadOnly = permissionMode === 'readonly';
  const { allow = [], ask = [] } = theirs.permissions ?? {};
  const permissions = {
    ...theirs.permissions,
    // A rule rather than `--add-dir`, which would have a person asked to trust that directory.
    allow: [...allow, `Read(/${join(directory, 'messages')}/**)`, ...(workerTools ? [`mcp__${workerTools.name}`] : [])],
    // An ask rule beats an allow rule, and `dontAsk` denies it. The module judges each command instead.
    ask: [...ask, ...(isReadOnly && !hasModule ? commandRules(request) : [])],
  };
  return {
    ...theirs,
    // Or a worker that met a usage limit would take up its work again hours later, unasked. The module stops that
    // itself, which is better: with this setting, a dialog opens at the limit and holds up the next message.
    ...(!hasModule && { autoContinueAtUsageLimit: false }),
    hooks,
    permissions,
    ...(isReadOnly && { sandbox: { ...theirs.sandbox, autoAllowBashIfSandboxed: false } }),
  };
}

export function launch(request: LaunchRequest, hasModule: boolean): Launch {
  const { directory, model, resumeSessionId, freshId, permissionMode, workerTools, env } = request;
  const { effort, appendSystemPrompt } = request.options as { effort?: string; appendSystemPrompt?: string };
  return {
    args: [
      `--settings=${join(directory, 'settings.json')}`,
      resumeSessionId === null ? `--session-id=${freshId}` : `--resume=${resumeSessionId}`,
      ...(hasModule ? [`--plugin-dir=${join(directory, 'plugin')}`] : []),
      ...(workerTools ? [`--mcp-config=${join(directory, 'mcp.json')}`] : []),
      ...PERMISSION_ARGS[permissionMode],
      ...(model === null ? [] : [`--model=${model}`]),
      ...(effort === undefined ? [] : [`--effort=${effort}`]),
      ...(appendSystemPrompt === undefined ? [] : [`--append-system-prompt=${appendSystemPrompt}`]),
      ...splitExtraArgs(request.extraArgs).others,
    ],
    variables: variablesFor(request),
    // With no styling, a suggested prompt looks like a person's draft.
    ...(env.NO_COLOR && { env: { CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION: 'false' } }),
    files: {
      'settings.json': JSON.stringify(settingsFor(request, hasModule)),
      ...(hasModule && moduleFiles(request)),
      ...(workerTools && { 'mcp.json': mcpConfig(workerTools) }),
    },
  };
}
