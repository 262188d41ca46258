import type {
  HostApi,
  PermissionMode,
  ScriptedRequest,
  ScriptedSetup,
  ScriptedToolCall,
  ScriptedVendor,
} from '@crewd/protocol/plugin';

/** Codex asks only about leaving its sandbox, and refuses the request where it may not ask. */
const ESCALATION = { sandbox_permissions: 'require_escalated', justification: 'It is scripted.' };

export const scripted = (host: HostApi): ScriptedVendor => ({
  setup({ modelUrl, trusted }: ScriptedRequest): ScriptedSetup {
    const config = [
      // A model that Codex does not know gets plain function tools.
      'model = "scripted"',
      'model_provider = "scripted"',
      '[model_providers.scripted]',
      'name = "scripted"',
      `base_url = "${modelUrl}/v1"`,
      'wire_api = "responses"',
      'env_key = "CODEX_SCRIPTED_KEY"',
      ...trusted.map((path) => `[projects.${JSON.stringify(path)}]\ntrust_level = "trusted"`),
    ];
    return { env: { CODEX_SCRIPTED_KEY: 'dummy' }, files: { '.codex/config.toml': `${config.join('\n')}\n` } };
  },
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
