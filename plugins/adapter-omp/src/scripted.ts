import type { ScriptedRequest, ScriptedSetup, ScriptedToolCall, ScriptedVendor } from '@crewd/protocol/plugin';
import { configFile, userSetups } from './user-setups.js';

/** omp asks its model for an intent, `i`, with every call. */
function call(name: string, input: Record<string, unknown>): ScriptedToolCall {
  return { name, input: { i: 'Following the script', ...input } };
}

export const scripted: ScriptedVendor = {
  setup({ modelUrl }: ScriptedRequest): ScriptedSetup {
    const cost = { input: 1, output: 2, cacheRead: 0, cacheWrite: 0 };
    const models = [{ id: 'scripted', name: 'Scripted', contextWindow: 1_000_000, maxTokens: 8_000, cost }];
    const provider = { baseUrl: `${modelUrl}/v1`, api: 'openai-completions', apiKey: 'dummy', models };
    return {
      env: {},
      files: {
        '.omp/agent/models.yml': JSON.stringify({ providers: { scripted: provider } }),
        ...configFile({}),
      },
    };
  },
  userSetups,
  hasStartupDialog: false,
  personalFiles: (instruction: string): Record<string, string> => ({
    '.omp/agent/AGENTS.md': instruction,
    '.omp/agent/mcp.json': '{ "mcpServers": {} }',
  }),
  shell: (command: string): ScriptedToolCall => call('bash', { command }),
  write: (path: string, content: string): ScriptedToolCall => call('write', { path, content }),
  workerTool: (name: string, input: Record<string, unknown>): ScriptedToolCall =>
    call(`mcp__crew_worker_${name}`, input),
  subagent: (task: string): ScriptedToolCall =>
    call('task', { context: 'Scripted.', tasks: [{ name: 'Helper', task }] }),
  subagentResult: (text: string): ScriptedToolCall => call('yield', { data: { text } }),
};
