import type { HostApi, ScriptedRequest, ScriptedSetup, ScriptedToolCall, ScriptedVendor } from '@crewd/protocol/plugin';
import { accountFile, userSetups } from './user-setups.js';

export const scripted = (host: HostApi): ScriptedVendor => ({
  setup({ modelUrl, trusted }: ScriptedRequest): ScriptedSetup {
    return {
      env: {
        ANTHROPIC_BASE_URL: modelUrl,
        ANTHROPIC_AUTH_TOKEN: 'dummy',
        CLAUDE_CODE_MAX_RETRIES: '1',
      },
      files: accountFile(trusted),
    };
  },
  userSetups,
  hasStartupDialog: true,
  personalFiles: (instruction: string): Record<string, string> => ({
    '.claude/CLAUDE.md': instruction,
    '.claude/settings.json': '{ "cleanupPeriodDays": 31 }',
  }),
  // Through `sh`, because commands that Claude Code knows to be harmless need no approval.
  shell: (command: string): ScriptedToolCall => ({
    name: 'Bash',
    input: { command: `sh -c ${host.shellQuote(command)}` },
  }),
  write: (path: string, content: string): ScriptedToolCall => ({ name: 'Write', input: { file_path: path, content } }),
  workerTool: (name: string, input: Record<string, unknown>): ScriptedToolCall => ({
    name: `mcp__crew_worker__${name}`,
    input,
  }),
  subagent: (prompt: string): ScriptedToolCall => ({
    name: 'Agent',
    input: { description: 'A scripted subagent', prompt, subagent_type: 'general-purpose' },
  }),
});
