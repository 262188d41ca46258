// Settles which way prompts take, and gives each way its prompts and interrupts.
import { dirname, join } from 'node:path';
import type { Action, Delivery, HostApi, Observation, PasteLimits, Prompt } from '@crewd/protocol/plugin';
import type { Order } from './module/messages.js';
import type { State } from './state.js';

/** The module says hello at about the time of the first settings hook. This allows for an overloaded machine. */
const HELLO_MS = 8_000;

const PASTE_LIMITS: PasteLimits = {
  // The composer slows with the square of its length: this much takes about ten seconds.
  maxBytes: 256 * 1024,
  // A larger piece may be wrapped in a tag that tells the model to give it less authority, and a piece with a line that
  // ends in an image's name has that line swapped for the image.
  pieces: { chars: 700, lines: 2, breakAt: /(?<=\.(?:pn|jpe?|gi|web))(?=[gfp]\b)/i },
};

const BY_CHANNEL: Observation = { type: 'delivery', via: 'channel', reason: "Crew's hooks module has loaded" };

/** Whether the hooks module plays no part, so that turns are read from the transcript. */
export function isPasting({ delivery }: State): boolean {
  return (delivery?.via ?? 'paste') === 'paste';
}

export function followSession({ transcript }: State): Observation[] {
  if (!transcript) return [];
  const { sessionId, path, pid } = transcript;
  return [
    { type: 'follow', path, tag: sessionId, format: 'transcript' },
    { type: 'follow', path: join(dirname(path), '../../sessions', `${pid}.json`), tag: 'status', format: 'status' },
  ];
}

/** A hello that comes after the fallback is too late, since a paste may be on its way. */
export function useChannel(state: State): Observation[] {
  if (state.delivery?.via !== 'undecided') return [];
  state.delivery.via = 'channel';
  return [BY_CHANNEL, { type: 'ready' }];
}

/** After a person's Esc, Claude Code drops a module's prompts until one has been typed. So Crew types its next. */
export function setNeedsTyping(state: State, needsTyping: boolean): Observation[] {
  if (state.delivery!.obstacle !== null || needsTyping === (state.needsTyping ?? false)) return [];
  state.needsTyping = needsTyping;
  const reason = 'a person stopped Claude Code, after which its next prompt must be typed';
  return [needsTyping ? { type: 'delivery', via: 'paste', reason } : BY_CHANNEL];
}

export function fallBack(state: State, reason: string, at: number): Observation[] {
  const { delivery, transcript } = state;
  const obstacle = delivery!.needsModule
    ? 'permissions.allow, or a hook, could let a readonly run write'
    : delivery!.obstacle;
  if (obstacle !== null) return [{ type: 'unusable', detail: `${reason}, and ${obstacle}` }];
  // What the channel has reported is history to the transcript's reader.
  if (delivery!.via === 'channel' && transcript) state.sessions[transcript.sessionId]!.since = at;
  Object.assign(state, { idleSince: null, waitingFor: null });
  delivery!.via = 'paste';
  return [{ type: 'delivery', via: 'paste', reason }, ...followSession(state), { type: 'ready' }];
}

export function helloDueAt({ delivery, transcript }: State): number | undefined {
  return delivery?.via === 'undecided' && transcript ? transcript.namedAt + HELLO_MS : undefined;
}

export function deliver(host: HostApi, prompt: Prompt, state: State): Delivery {
  if (isPasting(state) || state.needsTyping) {
    // The first prompt is typed too: as an argument it would show in `ps`.
    const pasted = host.paste(prompt, PASTE_LIMITS);
    return pasted.via === 'composer' && state.keys ? { ...pasted, submit: state.keys.submit } : pasted;
  }
  // The module may submit nothing that looks like a slash command.
  const text = /^\s*\//.test(prompt.text) ? `Task: ${prompt.text}` : prompt.text;
  return { via: 'bridge', message: { order: 'prompt', messageId: prompt.messageId, text } satisfies Order };
}

export function interrupt(state: State): Action[] {
  if (isPasting(state)) return [{ type: 'keys', keys: state.keys?.interrupt ?? '\x1b' }];
  return [{ type: 'bridge', message: { order: 'abort' } satisfies Order }];
}
