// Ways in which people set Claude Code up, for conformance.
import type { ScriptedRequest, UserSetup } from '@crewd/protocol/plugin';

const REFUSAL = { word: 'FORBIDDEN', reason: 'That word needs a second look' };
const BLOCK = { reason: 'Run the tests before you stop' };
const ALLOWANCE = { hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision: 'allow' } };
const ENTER_IS_NEWLINE = { enter: 'chat:newline', 'ctrl+enter': 'chat:submit', escape: null };

export function accountFile(trusted: string[], more: object = {}): Record<string, string> {
  const projects = Object.fromEntries(trusted.map((path) => [path, { hasTrustDialogAccepted: true }]));
  return { '.claude.json': JSON.stringify({ hasCompletedOnboarding: true, projects, ...more }) };
}

function settings(value: object): Record<string, string> {
  return { '.claude/settings.json': JSON.stringify(value) };
}

function hooks(commands: Record<string, string>): { hooks: object } {
  const entries = Object.entries(commands).map(([event, command]) => [
    event,
    [{ hooks: [{ type: 'command', command }] }],
  ]);
  return { hooks: Object.fromEntries(entries) as object };
}

function keyBindings(bindings: object): Record<string, string> {
  return { '.claude/keybindings.json': JSON.stringify({ bindings: [{ context: 'Chat', bindings }] }) };
}

/** A hook's command that exits 2 with `reason`, the first time that `condition` holds. */
function objectOnce(home: string, condition: string, reason: string): string {
  return `${condition} && mkdir '${home}/objected' 2>/dev/null || exit 0; echo '${reason}' >&2; exit 2`;
}

/** Those that bear on pasting too. Each is tried both ways. */
function eitherWay({ home, trusted }: ScriptedRequest): UserSetup[] {
  const wide = { permissions: { defaultMode: 'bypassPermissions', allow: ['Write', 'Bash(sh -c *touched*)'] } };
  const refusing = objectOnce(home, `grep -q ${REFUSAL.word}`, REFUSAL.reason);
  return [
    { name: 'classic-renderer', files: settings({ tui: 'default' }) },
    { name: 'fullscreen-renderer', files: settings({ tui: 'fullscreen' }) },
    { name: 'vim-mode', files: settings({ editorMode: 'vim' }) },
    { name: 'enter-is-newline', files: keyBindings(ENTER_IS_NEWLINE) },
    { name: 'reduced-motion', files: settings({ prefersReducedMotion: true, theme: 'light-daltonized' }) },
    { name: 'no-colour', env: { NO_COLOR: '1', COLORTERM: null } },
    { name: 'refusing-hook', files: settings(hooks({ UserPromptSubmit: refusing })), refusingHook: REFUSAL },
    {
      name: 'blocking-hook',
      files: settings(hooks({ Stop: objectOnce(home, 'true', BLOCK.reason) })),
      blockingHook: BLOCK,
    },
    {
      name: 'slow-hooks',
      files: settings(hooks({ SessionStart: 'sleep 10', UserPromptSubmit: 'sleep 2', Stop: 'sleep 2' })),
    },
    {
      name: 'wide-permissions',
      // Claude Code asks once whether to change that default mode.
      files: { ...settings(wide), ...accountFile(trusted, { hasSeenAutoDefaultNudge: true }) },
      widensPermissions: true,
    },
    {
      name: 'allowing-hook',
      // It allows every call but the one that conformance expects to be asked about.
      files: settings(hooks({ PreToolUse: `grep -q granted || echo '${JSON.stringify(ALLOWANCE)}'` })),
      widensPermissions: true,
    },
  ];
}

export function userSetups(request: ScriptedRequest): UserSetup[] {
  const extra = `${request.home}/extra.json`;
  const slowServer = JSON.stringify({ mcpServers: { slow: { command: 'sleep', args: ['120'] } } });
  const noSubmitKey = keyBindings({ enter: 'chat:newline', 'ctrl+x enter': null });
  return [
    ...eitherWay(request).map((setup): UserSetup => ({ ...setup, via: 'channel' })),
    { name: 'screen-reader', files: settings({ axScreenReader: true }), via: 'channel' },
    { name: 'no-telemetry', env: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' }, via: 'channel' },
    { name: 'slow-mcp-server', config: { extraArgs: [`--mcp-config=${slowServer}`] }, via: 'channel' },
    {
      name: 'own-settings-flag',
      files: { [extra]: JSON.stringify(hooks({ Stop: objectOnce(request.home, 'true', BLOCK.reason) })) },
      config: { extraArgs: ['--settings', extra] },
      blockingHook: BLOCK,
      via: 'channel',
    },
    { name: 'no-transcript', env: { CLAUDE_CODE_SKIP_PROMPT_HISTORY: '1' }, via: 'channel' },
    { name: 'hooks-off', files: settings({ disableAllHooks: true }), refusedFor: 'disableAllHooks' },
    { name: 'safe-mode', env: { CLAUDE_CODE_SAFE_MODE: '1' }, refusedFor: 'CLAUDE_CODE_SAFE_MODE' },
    ...eitherWay(request).map((setup): UserSetup => ({
      ...setup,
      name: `paste-${setup.name}`,
      config: { delivery: 'paste' },
      via: 'paste',
    })),
    {
      name: 'paste-screen-reader',
      files: settings({ axScreenReader: true }),
      config: { delivery: 'paste' },
      refusedFor: 'axScreenReader',
    },
    { name: 'paste-no-submit-key', files: noSubmitKey, config: { delivery: 'paste' }, refusedFor: 'chat:submit' },
  ];
}
