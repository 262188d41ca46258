import type { AcpDescription, AcpPlugin, CallReading, ScriptedVendor, ToolCall } from '@crewd/protocol/plugin';

const PROVIDER = 'openai-compatible';

const scripted: ScriptedVendor = {
  setup({ modelUrl }) {
    const settings = { provider: PROVIDER, apiKey: 'dummy', model: 'scripted', baseUrl: `${modelUrl}/v1` };
    const providers = { [PROVIDER]: { settings, updatedAt: '2026-01-01T00:00:00.000Z', tokenSource: 'manual' } };
    return {
      env: { CLINE_API_KEY: 'dummy', CLINE_PROVIDER: PROVIDER, CLINE_NO_AUTO_UPDATE: '1' },
      files: {
        '.cline/data/settings/providers.json': JSON.stringify({ version: 1, lastUsedProvider: PROVIDER, providers }),
      },
    };
  },
  quotaStatus: 402,
  hasStartupDialog: false,
  triesReadonlyShell: true,
  personalFiles: (instruction) => ({ '.cline/rules/mine.md': instruction }),
  shell: (command) => ({ name: 'run_commands', input: { commands: [command] } }),
  write: (path, content) => ({
    name: 'apply_patch',
    input: { input: `*** Begin Patch\n*** Add File: ${path}\n+${content}\n*** End Patch` },
  }),
};

/** Its shell tool takes a list of commands. */
function readCall({ input: { kind, input } }: ToolCall): CallReading | null {
  const { commands, ...rest } = (input ?? {}) as { commands?: unknown };
  const isOne =
    kind === 'execute' && Array.isArray(commands) && commands.length === 1 && typeof commands[0] === 'string';
  return isOne ? { command: commands[0] as string, rest } : null;
}

const cline: AcpPlugin = (): AcpDescription => ({
  title: 'Cline',
  command: 'cline',
  install: 'npm install -g cline',
  args: ['--acp'],
  variables: ['CLINE_*'],
  // Otherwise it leaves a daemon behind, and reports an API error as a turn with no text.
  env: { CLINE_SESSION_BACKEND_MODE: 'local' },
  modes: { readonly: { mode: 'plan' }, default: { mode: 'act' }, max: { mode: 'act' } },
  asksAboutReads: true,
  // Its subagents ask about nothing.
  refusePattern: '^(spawn_agent|ux_verifier)\\b',
  readCall,
  scripted,
});

export default cline;
