import type { HostApi, ScriptedRequest, ScriptedSetup, ScriptedToolCall, ScriptedVendor } from '@crewd/protocol/plugin';

export const scripted = (host: HostApi): ScriptedVendor => ({
  setup({ modelUrl, trusted }: ScriptedRequest): ScriptedSetup {
    const projects = Object.fromEntries(trusted.map((path) => [path, { hasTrustDialogAccepted: true }]));
    return {
      env: {
        ANTHROPIC_BASE_URL: modelUrl,
        ANTHROPIC_AUTH_TOKEN: 'dummy',
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
        CLAUDE_CODE_DISABLE_TERMINAL_TITLE: '1',
        CLAUDE_CODE_MAX_RETRIES: '1',
      },
      files: { '.claude.json': JSON.stringify({ hasCompletedOnboarding: true, projects }) },
    };
  },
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
