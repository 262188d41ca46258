import type { HostApi, Screen, ScreenLayout, ScreenReading } from '@crewd/protocol/plugin';
import type { State } from './state.js';

const LAYOUT: ScreenLayout = {
  // The second marker is that of the effort `ultra`.
  marker: /^[›»]\s/,
  dialogs: [
    [/Trust this folder\?/, 'the folder trust dialog'],
    [
      /Choose how you want to use Codex|Sign in with Device Code/,
      'the sign-in dialog; answer it there, or run `codex login`',
    ],
    [/Hooks need review/, 'a review of hooks that it has not seen before'],
    [/Update available/, 'an offer to update'],
    [/Try new model/, 'an offer of a newer model'],
    [/Approaching rate limits/, 'an offer of a cheaper model'],
    [/Would you like to (run the following|make the following|grant these|send input)/, 'a permission dialog'],
  ],
};

/** The indented lines under the last refusal by a hook, if the composer is the only prompt below them. */
export const HOOK_REASON: string =
  /(?:Blocked|Stopped) by hook\n +└ (.*(?:\n {4}.*)*)(?![^]*(?: by hook\n|\n[›»] [^]*\n[›»]))/.source;

/**
 * Whether the TUI may have yet to see a turn end that the rollout has. It would take a prompt for a steer; and if a hook
 * refused that, it would keep it, and submit it again at the next interrupt. The title `Starting` hides a turn.
 */
function isBehind({ title }: Screen, { isBusy, drawnAt }: State): boolean {
  return !isBusy && (/^(Working|Thinking)/.test(title) || (title.startsWith('Starting') && drawnAt !== undefined));
}

/**
 * The composer is drawn before the start-up dialogs are. What shows that they are past is the first conversation on
 * the channel, and otherwise any title: `Starting` only means that an MCP server is slow, and Codex takes prompts then.
 */
export function readScreen(host: HostApi, screen: Screen, state: State): ScreenReading {
  const { channel, isRefused } = state;
  const reading = host.readComposer(screen, LAYOUT);
  if (reading.shows === 'dialog') return reading;
  if (channel?.runsOwnCommand && !state.isBusy)
    return { shows: 'dialog', detail: 'a command that a person began with `!`; messages wait until it ends' };
  if (channel) return channel.hasThread ? reading : { shows: 'other' };
  // Until a refusal is reported, the host would take it for that of the next prompt.
  return screen.title === '' || isRefused || isBehind(screen, state) ? { shows: 'other' } : reading;
}
