import type { Action, ApprovalAnswer, HostApi, Screen, ScreenLayout, ScreenReading } from '@crewd/protocol/plugin';
import type { State } from './interpreter.js';

const LAYOUT: ScreenLayout = {
  marker: /^❯\s/,
  border: /^─{8}/,
  dialogs: [
    [/Confirm folder trust/, 'the folder trust dialog'],
    [/Set up terminal for multi-line input/, 'an offer to set up the terminal'],
    [/Session in use/, 'that its session is open elsewhere'],
    [/^│ [❯ ] 1\. Yes/m, 'a permission dialog'],
    [/^│.*(to navigate|enter to (select|confirm))/im, 'a question'],
  ],
};

/** Enough of a command to tell its dialog from another's, and little enough to be shown uncut. */
const COMPARED_CHARS = 40;

export function readScreen(host: HostApi, screen: Screen, { sessions }: State): ScreenReading {
  const reading = host.readComposer(screen, LAYOUT);
  if (reading.shows !== 'composer') return reading;
  // A prompt taken before the plugins have loaded would run without Crew's hooks.
  if (/^\W*Loading/.test(screen.rows[screen.cursor.row + 2] ?? '')) return { shows: 'other' };
  const text = screen.rows.join('\n');
  const isSignedOut =
    Object.keys(sessions).length === 0 &&
    /Please use \/login to sign in/.test(text) &&
    !/(Signed|Logged) in/.test(text);
  return isSignedOut
    ? { shows: 'dialog', detail: 'that it is signed out; type /login there, or run `copilot login`' }
    : reading;
}

function showsRequest(dialog: string[], { arguments: details }: ApprovalAnswer): boolean {
  const [, escaped = ''] = /"fullCommandText":"((?:[^"\\]|\\.)*?)(?:"|\[REDACTED|$)/.exec(details) ?? [];
  const letters = (text: string): string => text.replace(/[^A-Za-z0-9]/g, '');
  return letters(dialog.join('')).includes(letters(escaped.replace(/\\(u.{4}|.)/g, '')).slice(0, COMPARED_CHARS));
}

/**
 * Answers through the dialog. Copilot's permission hook is no use for this: it runs before Copilot's own rules, and
 * its yes would override the user's denials.
 */
export function answerApproval(host: HostApi, answer: ApprovalAnswer, state: State, { rows }: Screen): Action[] | null {
  const dialog = rows.slice(rows.findLastIndex((row) => row.startsWith('╭')));
  if (state.asks[0] !== answer.key || !showsRequest(dialog, answer)) return null;
  // The plain Yes, never one that remembers the choice.
  const option = answer.decision === 'approve' ? /^│ [❯ ] (\d)\. Yes\s*│$/ : /^│ [❯ ] (\d)\. No\b/;
  const row = dialog.findLast((candidate) => option.test(candidate));
  if (row === undefined) return null;
  const number = option.exec(row)![1]!;
  const choose: Action = { type: 'keys', keys: number, awaitText: row.slice(4) };
  if (!row.includes('and tell')) return [choose];
  return [choose, { type: 'keys', keys: `${host.pasteLine(answer.reason)}\r`, awaitText: `❯ ${number}. No` }];
}
