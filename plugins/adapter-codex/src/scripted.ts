import type {
  HostApi,
  PermissionMode,
  ScriptedRequest,
  ScriptedSetup,
  ScriptedToolCall,
  ScriptedVendor,
} from '@crewd/protocol/plugin';
import { CONFIG_FILE, scriptedConfig, userSetups } from './user-setups.js';

/** Codex asks only about leaving its sandbox, and refuses the request where it may not ask. */
const ESCALATION = { sandbox_permissions: 'require_escalated', justification: 'It is scripted.' };

export const scripted = (host: HostApi): ScriptedVendor => ({
  setup: (request: ScriptedRequest): ScriptedSetup => ({
    env: { CODEX_SCRIPTED_KEY: 'dummy' },
    files: { [CONFIG_FILE]: scriptedConfig(request) },
  }),
  userSetups,
  hasStartupDialog: true,
  personalFiles: (instruction: string): Record<string, string> => ({
    '.codex/AGENTS.md': instruction,
    '.codex/hooks.json': '{ "hooks": {} }',
  }),
  shell: (command: string, permissionMode: PermissionMode = 'default'): ScriptedToolCall => ({
    name: 'exec_command',
    input: { cmd: command, login: false, ...(permissionMode === 'default' && ESCALATION) },
  }),
  write: (path: string, content: string): ScriptedToolCall => ({
    name: 'exec_command',
    input: { cmd: `printf %s ${host.shellQuote(content)} > ${host.shellQuote(path)}`, login: false },
  }),
  workerTool: (name: string, input: Record<string, unknown>): ScriptedToolCall => ({
    name: `mcp__crew_worker.${name}`,
    input,
  }),
  subagent: (prompt: string): ScriptedToolCall => ({ name: 'multi_agent_v1.spawn_agent', input: { message: prompt } }),
});
