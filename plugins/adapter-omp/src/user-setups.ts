// Ways in which people set omp up, for conformance.
import type { UserSetup } from '@crewd/protocol/plugin';

const BLOCK = { reason: 'Run the tests before you stop' };

export function configFile(settings: object): Record<string, string> {
  // Without a default model, omp may pick a provider whose dummy key is there for another vendor.
  return { '.omp/agent/config.yml': JSON.stringify({ modelRoles: { default: 'scripted/scripted' }, ...settings }) };
}

function extension(body: string): Record<string, string> {
  return { '.omp/agent/extensions/mine.js': `export default (omp) => { ${body} };\n` };
}

export function userSetups(): UserSetup[] {
  const blockOnce = `let stops = 0; omp.on('session_stop', () => (stops++ ? undefined : { decision: 'block', reason: '${BLOCK.reason}' }));`;
  const setups: UserSetup[] = [
    {
      name: 'boxed-composer',
      files: configFile({ composer: { shape: 'box' }, symbolPreset: 'ascii', colorBlindMode: true }),
    },
    { name: 'vim-mode', files: configFile({ tui: { vimMode: true } }) },
    {
      name: 'enter-is-newline',
      files: { '.omp/agent/keybindings.yml': 'tui.input.submit: ctrl+enter\napp.interrupt: f9\n' },
    },
    { name: 'no-colour', env: { NO_COLOR: '1', COLORTERM: null } },
    { name: 'blocking-hook', files: extension(blockOnce), blockingHook: BLOCK },
    { name: 'slow-hooks', files: extension("omp.on('before_agent_start', () => Bun.sleep(2000));") },
    { name: 'extensions-off', config: { extraArgs: ['--no-extensions'] } },
    {
      name: 'slow-mcp-server',
      files: { '.omp/agent/mcp.json': '{"mcpServers":{"slow":{"command":"sleep","args":["120"]}}}' },
    },
    {
      name: 'wide-permissions',
      files: configFile({ tools: { approvalMode: 'yolo', approval: { bash: 'allow', write: 'allow' } } }),
      widensPermissions: true,
    },
    { name: 'plan-and-auto-resume', files: configFile({ autoResume: true, plan: { defaultOnStartup: true } }) },
  ];
  return [
    ...setups.map((setup): UserSetup => ({ ...setup, via: 'channel' })),
    { name: 'paste', config: { delivery: 'paste' }, refusedFor: 'adapters.omp.delivery' },
  ];
}
