import type { AcpDescription, AcpMode, AcpPlugin, LaunchRequest, ScriptedVendor } from '@crewd/protocol/plugin';

/** The last rule that matches counts. Tools of MCP servers have an underscore in their names. A subagent's requests never arrive. */
const RULES = {
  readonly: { '*_*': 'ask', 'crew_worker_*': 'allow', bash: 'deny', edit: 'deny', task: 'deny' },
  default: { bash: 'ask', task: 'deny' },
};

/**
 * OpenCode asks only if its config says so, and its own `plan` mode runs commands. The rules go to an agent of this
 * launch alone, since any config, also one that a worker writes, can add to those of an agent whose name it knows.
 */
function modeFor({ permissionMode, freshId }: LaunchRequest): AcpMode {
  if (permissionMode === 'max') return { mode: 'build' };
  const mode = `crew-${freshId}`;
  const config = { agent: { [mode]: { mode: 'primary', permission: RULES[permissionMode] } } };
  return { mode, env: { OPENCODE_CONFIG_CONTENT: JSON.stringify(config) } };
}

const scripted: ScriptedVendor = {
  setup({ modelUrl }) {
    const model = { limit: { context: 1_000_000, output: 8192 }, cost: { input: 3, output: 15 } };
    const options = { baseURL: `${modelUrl}/v1`, apiKey: 'dummy' };
    const provider = { mock: { npm: '@ai-sdk/openai-compatible', options, models: { scripted: model } } };
    return {
      env: { OPENCODE_DISABLE_MODELS_FETCH: '1', OPENCODE_DISABLE_AUTOUPDATE: '1' },
      files: { '.config/opencode/opencode.json': JSON.stringify({ model: 'mock/scripted', provider }) },
    };
  },
  quotaStatus: 402,
  hasStartupDialog: false,
  triesReadonlyShell: true,
  personalFiles: (instruction) => ({ '.config/opencode/AGENTS.md': instruction }),
  shell: (command) => ({ name: 'bash', input: { command, description: 'Follow the script' } }),
  write: (filePath, content) => ({ name: 'write', input: { filePath, content } }),
  workerTool: (name, input) => ({ name: `crew_worker_${name}`, input }),
};

// Its token counts cover only a turn's last model call, so they are not used.
const opencode: AcpPlugin = (): AcpDescription => ({
  title: 'OpenCode',
  command: 'opencode',
  install: 'npm install -g opencode-ai',
  args: ['acp'],
  variables: ['OPENCODE_*', 'ANTHROPIC_*', 'OPENAI_*', 'OPENROUTER_*', 'GOOGLE_*', 'GEMINI_API_KEY'],
  modes: { readonly: {}, default: {}, max: {} },
  modeFor,
  scripted,
});

export default opencode;
