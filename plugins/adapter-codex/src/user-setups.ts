// The ways in which people set Codex up, for conformance to try.
import { join } from 'node:path';
import type { ScriptedRequest, UserSetup } from '@crewd/protocol/plugin';
import { trustOf } from './hooks.js';

export const CONFIG_FILE = '.codex/config.toml';
const HOOKS_FILE = '.codex/hooks.json';
const HOOK_SECONDS = 120;

/** Codex writes to the config of a user who has yet to see its tips, or to be checked for a screen reader. */
const SEASONED = ['tui.show_tooltips = false', 'tui.screen_reader_detection_done = true'];
const HOOKS_OFF = ['features.hooks = false'];
const VIM = ['tui.vim_mode_default = true'];
const REBOUND = [
  'tui.keymap.composer.submit = ["ctrl-enter"]',
  'tui.keymap.editor.insert_newline = ["enter"]',
  'tui.keymap.chat.interrupt_turn = "f12"',
];
const PLAIN_SCREEN = [
  'tui.alternate_screen = "never"',
  'tui.animations = false',
  'tui.raw_output_mode = true',
  'tui.status_line = []',
  'tui.terminal_title = []',
];
const NO_COLOUR = { NO_COLOR: '1', COLORTERM: null };
const BUSY_START = ['features.memories = true', 'mcp_servers.slow = { command = "sleep", args = ["120"] }'];
const FULL_ACCESS = ['sandbox_mode = "danger-full-access"', 'approval_policy = "never"'];
const AUTO_REVIEW = ['default_permissions = ":danger-full-access"', 'approvals_reviewer = "auto_review"'];

const REFUSAL = { word: 'hunter2', reason: 'That looks like a password' };
const BLOCK = { reason: 'Check it once more' };
/** The user's hooks, by event. Each acts once, and leaves a file to remember that. */
const GUARDS: Record<string, string> = {
  UserPromptSubmit: `grep -q ${REFUSAL.word} && mkdir "$HOME/refused" 2>/dev/null || exit 0; echo ${REFUSAL.reason} >&2; exit 2`,
  Stop: `mkdir "$HOME/blocked" 2>/dev/null || exit 0; echo '${JSON.stringify({ decision: 'block', ...BLOCK })}'`,
};
/** Longer than the host waits before its first repeats of an Enter. */
const SLOW: Record<string, string> = { SessionStart: 'sleep 3', UserPromptSubmit: 'sleep 2', Stop: 'sleep 2' };

interface Changes extends Omit<UserSetup, 'name' | 'files'> {
  settings?: string[];
  hooks?: Record<string, string>;
  /** The settings of the profile `work`. */
  profile?: string[];
}

const GUARDED: Changes = { hooks: GUARDS, refusingHook: REFUSAL, blockingHook: BLOCK };

const SETUPS: Record<string, Changes> = {
  'vim-and-rebound-keys': { settings: [...VIM, ...REBOUND] },
  'plain-screen': { settings: PLAIN_SCREEN, env: NO_COLOUR },
  'guarding-hooks': GUARDED,
  'slow-hooks': { hooks: SLOW },
  'hooks-off': { settings: HOOKS_OFF },
  'memories-and-slow-mcp': { settings: BUSY_START },
  'full-access': { settings: FULL_ACCESS, widensPermissions: true },
  // With hooks off, the reviewer is all that stands between a request and a model that grants it.
  'auto-review': { settings: [...AUTO_REVIEW, ...HOOKS_OFF], widensPermissions: true },
  'extra-args': { config: { extraArgs: ['--no-alt-screen', '-c', 'sandbox_workspace_write.network_access=true'] } },
  'bypass-flag': { config: { extraArgs: ['--yolo'] }, refusedFor: '--yolo' },
  profile: {
    profile: [...FULL_ACCESS, ...REBOUND],
    config: { extraArgs: ['-p', 'work'] },
    via: 'paste',
    widensPermissions: true,
  },
  'paste-vim': { settings: VIM },
  'paste-rebound-keys': { settings: REBOUND },
  'paste-plain-screen': { settings: PLAIN_SCREEN, env: NO_COLOUR },
  'paste-ultra-effort': { settings: ['model_reasoning_effort = "ultra"'] },
  'paste-guarding-hooks': GUARDED,
  'paste-slow-hooks': { hooks: SLOW },
  'paste-memories-and-slow-mcp': { settings: BUSY_START },
  'paste-auto-review': { settings: AUTO_REVIEW, widensPermissions: true },
  'paste-hooks-off': { settings: HOOKS_OFF, refusedFor: 'features.hooks' },
  'paste-unbound-key': {
    settings: ['tui.keymap.chat.interrupt_turn = []'],
    refusedFor: 'tui.keymap.chat.interrupt_turn',
  },
};

function toml(lines: string[]): string {
  return `${lines.join('\n')}\n`;
}

/** `settings` are lines with dotted keys, which must come before the first table. */
export function scriptedConfig({ modelUrl, trusted }: ScriptedRequest, settings: string[] = []): string {
  return toml([
    // A model that Codex does not know gets plain function tools.
    'model = "scripted"',
    'model_provider = "scripted"',
    ...settings,
    '[model_providers.scripted]',
    'name = "scripted"',
    `base_url = "${modelUrl}/v1"`,
    'wire_api = "responses"',
    'env_key = "CODEX_SCRIPTED_KEY"',
    ...trusted.map((path) => `[projects.${JSON.stringify(path)}]\ntrust_level = "trusted"`),
  ]);
}

function filesFor(request: ScriptedRequest, { settings = [], hooks, profile }: Changes): Record<string, string> {
  const events = Object.entries(hooks ?? {});
  const trust = events.map(([event, command]) => {
    const { key, hash } = trustOf(join(request.home, HOOKS_FILE), event, command, HOOK_SECONDS);
    return `hooks.state.${JSON.stringify(key)}.trusted_hash = "${hash}"`;
  });
  const groups = events.map(([event, command]) => [
    event,
    [{ hooks: [{ type: 'command', command, timeout: HOOK_SECONDS }] }],
  ]);
  return {
    [CONFIG_FILE]: scriptedConfig(request, [...SEASONED, ...settings, ...trust]),
    ...(hooks && { [HOOKS_FILE]: JSON.stringify({ hooks: Object.fromEntries(groups) as object }) }),
    ...(profile && { '.codex/work.config.toml': toml(profile) }),
  };
}

export function userSetups(request: ScriptedRequest): UserSetup[] {
  return Object.entries(SETUPS).map(([name, { settings, hooks, profile, ...rest }]) => ({
    name,
    ...(name.startsWith('paste-') ? { via: 'paste', config: { delivery: 'paste' } } : { via: 'channel' }),
    files: filesFor(request, { settings, hooks, profile }),
    ...rest,
  }));
}
