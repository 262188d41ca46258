// Decides from the user's set-up which way prompts take, or that none can work.
import type { HostApi, SetupCheck, SetupRequest } from '@crewd/protocol/plugin';
import { CHANNEL_REASON } from './channel.js';
import { nameOf, parseExtraArgs } from './extra-args.js';
import type { Option } from './extra-args.js';
import { PERMISSION_HOOK, ROLLOUT_HOOKS } from './hooks.js';
import { REQUIREMENTS, settingOf } from './settings.js';
import type { Keys } from './state.js';

/** Spelled in the kitty protocol, which Codex always reads: a bare Esc can be taken for the start of a sequence. */
const ESC = '\x1b[27u';
export const DEFAULT_KEYS: Keys = { submit: '\r', interrupt: ESC };
const BINDINGS: Record<keyof Keys, string[]> = {
  submit: ['tui.keymap.composer.submit', 'tui.keymap.global.submit'],
  interrupt: ['tui.keymap.chat.interrupt_turn'],
};

const PERMISSION_OPTIONS = [
  '--sandbox',
  '--ask-for-approval',
  '--approve-for-me',
  '--dangerously-bypass-approvals-and-sandbox',
  '--yolo',
  'sandbox_mode',
  'approval_policy',
  'approvals_reviewer',
  'default_permissions',
];
const PLACE_OPTIONS = ['--cd', '--worktree', '--remote', '--cloud'];
/** The flags that have their effect when the TUI is on an app-server. */
const CHANNEL_FLAGS = [
  '--config',
  '--enable',
  '--disable',
  '--strict-config',
  '--model',
  '--search',
  '--no-alt-screen',
];
/** An override of one of these takes the place of Crew's. */
const HOOK_KEYS = ['hooks', ...['state', PERMISSION_HOOK, ...ROLLOUT_HOOKS].map((name) => `hooks.${name}`)];
/** The settings that keep Crew's hooks from running, and with which value. */
const HOOK_SWITCHES: [key: string, value: boolean][] = [
  ['features.hooks', false],
  ['features.codex_hooks', false],
  ['allow_managed_hooks_only', true],
];

function findOption({ extraArgs }: SetupRequest, names: string[]): Option | undefined {
  return parseExtraArgs(extraArgs).find(({ flag, override }) => names.includes(override?.key ?? flag));
}

/** The keys for one of the user's bindings, or the setting's name if Crew can press none of them. */
function boundKeys(host: HostApi, request: SetupRequest, action: keyof Keys): { keys?: string; obstacle?: string } {
  for (const key of BINDINGS[action]) {
    const setting = settingOf(request, key);
    if (!setting) continue;
    const keys = [setting.value].flat().flatMap((binding) => host.keysFor(String(binding)) ?? [])[0];
    if (keys === undefined) return { obstacle: `${key} in ${setting.source} names no key that Crew can press` };
    return { keys: keys === '\x1b' ? ESC : keys };
  }
  return {};
}

export function keysFor(host: HostApi, request: SetupRequest): Keys {
  const keys = (action: keyof Keys): string => boundKeys(host, request, action).keys ?? DEFAULT_KEYS[action];
  const interrupt = keys('interrupt');
  // In vim mode the first Esc only leaves insert mode.
  const presses = interrupt === ESC && settingOf(request, 'tui.vim_mode_default')?.value === true ? 2 : 1;
  return { submit: keys('submit'), interrupt: interrupt.repeat(presses) };
}

/** What would leave Crew without evidence or without a key, if it pasted. */
export function pasteObstacle(host: HostApi, request: SetupRequest): string | undefined {
  for (const [key, value] of HOOK_SWITCHES) {
    const setting = settingOf(request, key);
    if (setting?.value === value) return `${key} is ${value} in ${setting.source}, so Crew could not see the worker`;
  }
  const store = settingOf(request, 'experimental_thread_store.type');
  if (store && store.value !== 'local') return `experimental_thread_store in ${store.source} leaves no rollout to read`;
  const hooks = findOption(request, HOOK_KEYS);
  if (hooks) return `${nameOf(hooks)} would replace Crew's hooks`;
  return boundKeys(host, request, 'submit').obstacle ?? boundKeys(host, request, 'interrupt').obstacle;
}

function whyNoChannel({ delivery, extraArgs }: SetupRequest): string | undefined {
  if (delivery === 'paste') return 'adapters.codex.delivery is "paste"';
  const option = parseExtraArgs(extraArgs).find(({ flag }) => !CHANNEL_FLAGS.includes(flag));
  return option && `${nameOf(option)} does not work with an app-server`;
}

/** Where the requirements list MCP servers, Codex starts no other. */
function whyNoTools({ settings }: SetupRequest): string | undefined {
  const allowed = (settings[REQUIREMENTS] as { mcp_servers?: { crew_worker?: unknown } } | undefined)?.mcp_servers;
  return allowed && !allowed.crew_worker ? `mcp_servers in ${REQUIREMENTS} does not list crew_worker` : undefined;
}

export function checkSetup(host: HostApi, request: SetupRequest): SetupCheck {
  const permission = findOption(request, PERMISSION_OPTIONS);
  if (permission) {
    const remedy = 'Remove it, and choose a mode with --permission or adapters.codex.permissionMode.';
    return { refusal: `${nameOf(permission)} would compete with the run's permission mode`, remedy };
  }
  const place = findOption(request, PLACE_OPTIONS);
  if (place) return { refusal: `${nameOf(place)} would move the worker out of its workspace`, remedy: 'Remove it.' };

  const reason = whyNoChannel(request);
  const noWorkerTools = whyNoTools(request);
  if (reason === undefined) return { via: 'channel', reason: CHANNEL_REASON, noWorkerTools };
  if (request.delivery === 'channel')
    return { refusal: reason, remedy: 'Remove it, or set adapters.codex.delivery to "auto".' };
  const obstacle = pasteObstacle(host, request);
  if (obstacle === undefined) return { via: 'paste', reason, noWorkerTools };
  return { refusal: `${reason}, and ${obstacle}`, remedy: 'Change one of those two settings.' };
}
