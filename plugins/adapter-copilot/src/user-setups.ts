import type { UserSetup } from '@crewd/protocol/plugin';

const CHANNEL = { config: { delivery: 'channel' }, via: 'channel' } as const;
const REFUSAL = { word: 'swordfish', reason: 'That word is not allowed here' };
const BLOCK = { reason: 'Check your work once more' };

function settings(values: object): Record<string, string> {
  return { '.copilot/settings.json': JSON.stringify(values) };
}

function hooks(commands: Record<string, string>): Record<string, string> {
  const entries = Object.entries(commands).map(([event, bash]) => [event, [{ type: 'command', bash }]]);
  return { '.copilot/hooks/mine.json': JSON.stringify({ version: 1, hooks: Object.fromEntries(entries) }) };
}

/** A shell command that blocks only the first time that it runs. */
function blockOnce(name: string, reason: string): string {
  return `if mkdir "$HOME/${name}" 2>/dev/null; then echo '${JSON.stringify({ decision: 'block', reason })}'; fi`;
}

const GUARDS = {
  refusingHook: REFUSAL,
  blockingHook: BLOCK,
  files: hooks({
    userPromptSubmitted: `if grep -q ${REFUSAL.word}; then ${blockOnce('refused', REFUSAL.reason)}; fi`,
    agentStop: blockOnce('blocked', BLOCK.reason),
  }),
};

/** Copilot holds the first prompt until this server has failed: longer than Crew waits for a screen or a receipt. */
const SLOW_SERVER = {
  '.copilot/mcp-config.json': JSON.stringify({
    mcpServers: {
      slow: { type: 'stdio', command: 'sh', args: ['-c', 'mkdir "$HOME/tried" && sleep 120'], tools: ['*'] },
    },
  }),
};

/** Copilot has no key bindings to set, apart from `editorMode`. */
export const USER_SETUPS: UserSetup[] = [
  { name: 'no-true-colour', env: { COLORTERM: null }, via: 'paste' },
  { name: 'no-colour', env: { NO_COLOR: '1' }, via: 'paste' },
  { name: 'screen-reader', files: settings({ screenReader: true }), via: 'paste' },
  { name: 'vim-mode', files: settings({ editorMode: 'vim' }), via: 'paste' },
  {
    name: 'custom-screen',
    files: settings({
      compactPaste: false,
      banner: 'always',
      theme: 'high-contrast',
      transcriptView: 'concise',
      statusLine: { command: 'echo My status' },
      tabs: { enabled: false },
    }),
    via: 'paste',
  },
  { name: 'guarding-hooks', ...GUARDS, via: 'paste' },
  { name: 'slow-hooks', files: hooks({ userPromptSubmitted: 'sleep 6', agentStop: 'sleep 6' }), via: 'paste' },
  { name: 'hooks-off', files: settings({ disableAllHooks: true }), via: 'paste' },
  {
    name: 'allowing-hook',
    // It allows every call but the one that conformance expects to be asked about.
    files: hooks({ permissionRequest: `grep -q granted || echo '{"behavior":"allow"}'` }),
    widensPermissions: true,
  },
  { name: 'slow-mcp-server', files: SLOW_SERVER, via: 'paste' },
  { name: 'autopilot', files: settings({ defaultMode: 'autopilot' }), widensPermissions: true },
  { name: 'plan-mode', files: settings({ defaultMode: 'plan' }), env: { COPILOT_ALLOW_ALL: 'true' } },
  { name: 'allow-all', files: settings({ defaultPermissionMode: 'allow-all' }), refusedFor: 'defaultPermissionMode' },
  { name: 'other-session', config: { extraArgs: ['--continue'] }, refusedFor: '--continue' },
  { name: 'extensions-on', files: settings({ experimental: true }), via: 'channel' },
  {
    name: 'extensions-disabled',
    files: settings({ experimental: true, extensions: { mode: 'disabled' } }),
    via: 'paste',
  },
  {
    name: 'channel-disabled',
    files: settings({ extensions: { mode: 'disabled' } }),
    config: CHANNEL.config,
    refusedFor: 'extensions.mode',
  },
  { name: 'channel-guarding-hooks', ...GUARDS, ...CHANNEL },
  { name: 'channel-slow-mcp-server', files: SLOW_SERVER, ...CHANNEL },
  {
    name: 'channel-allow-all',
    files: settings({ defaultPermissionMode: 'allow-all', screenReader: true, editorMode: 'vim' }),
    widensPermissions: true,
    ...CHANNEL,
  },
];
