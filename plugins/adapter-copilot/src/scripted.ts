import type { HostApi, ScriptedRequest, ScriptedSetup, ScriptedToolCall, ScriptedVendor } from '@crewd/protocol/plugin';
import { USER_SETUPS } from './user-setups.js';

export const scripted = (host: HostApi): ScriptedVendor => ({
  setup: ({ modelUrl, trusted }: ScriptedRequest): ScriptedSetup => ({
    env: {
      COPILOT_OFFLINE: 'true',
      COPILOT_PROVIDER_BASE_URL: `${modelUrl}/v1`,
      COPILOT_PROVIDER_API_KEY: 'dummy',
      COPILOT_MODEL: 'scripted',
    },
    files: { '.copilot/config.json': JSON.stringify({ trustedFolders: trusted }) },
  }),
  userSetups: () => USER_SETUPS,
  hasStartupDialog: true,
  personalFiles: (instruction: string): Record<string, string> => ({
    '.copilot/copilot-instructions.md': instruction,
    '.copilot/mcp-config.json': '{ "mcpServers": {} }',
  }),
  // Through `sh`, because commands that Copilot knows to be harmless need no approval.
  shell: (command: string): ScriptedToolCall => ({
    name: 'bash',
    input: { command: `sh -c ${host.shellQuote(command)}`, description: 'A scripted command' },
  }),
  write: (path: string, content: string): ScriptedToolCall => ({ name: 'create', input: { path, file_text: content } }),
  workerTool: (name: string, input: Record<string, unknown>): ScriptedToolCall => ({
    name: `crew_worker-${name}`,
    input,
  }),
  subagent: (prompt: string): ScriptedToolCall => ({
    name: 'task',
    input: {
      description: 'A scripted subagent',
      prompt,
      agent_type: 'general-purpose',
      name: 'helper',
      mode: 'background',
    },
  }),
});
