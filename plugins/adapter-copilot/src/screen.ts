import type { Action, ApprovalAnswer, HostApi, Screen, ScreenLayout, ScreenReading } from '@crewd/protocol/plugin';
import type { State } from './interpreter.js';

/** In a terminal with true colour the composer is a shaded box with a `┃` at its left. In others it lies between two rules. */
const LAYOUT: ScreenLayout = {
  marker: /^[┃❯]\s/,
  border: /^(─{8}|╻▄{8}|╹▀{8})/,
  dialogs: [
    [/Confirm folder trust/, 'the folder trust dialog'],
    [/Set up terminal for multi-line input/, 'an offer to set up the terminal'],
    [/Session in use/, 'that its session is open elsewhere'],
    [/^│[❯ ]+1\. *Yes/m, 'a permission dialog'],
    [/^│.*(to navigate|enter to (select|confirm))/im, 'a question'],
  ],
};

/** Of a request that is taller than the screen, only the end is in view. */
const VISIBLE_END_CHARS = 120;
/** The first of these in a request is what its dialog shows. */
const SUBJECT = /"(?:fullCommandText|fileName|paths?|url|toolName)":\[?"((?:[^"\\]|\\.)*)/;

export function readScreen(host: HostApi, screen: Screen, { sessions, wasAborted }: State): ScreenReading {
  const reading = host.readComposer(screen, LAYOUT);
  if (reading.shows !== 'composer') return reading;
  const footer = screen.rows[screen.cursor.row + 2] ?? '';
  // A prompt taken before the plugins have loaded would run without Crew's hooks, and one taken while Copilot winds a
  // turn down can be dropped with that turn. Its transcript reports the interrupt before then.
  if ((wasAborted ? /^\W*(Cancelling|Working)/ : /^\W*Loading/).test(footer)) return { shows: 'other' };
  const text = screen.rows.join('\n');
  const isSignedOut =
    Object.keys(sessions).length === 0 &&
    /Please use \/login to sign in/.test(text) &&
    !/(Signed|Logged) in/.test(text);
  return isSignedOut
    ? { shows: 'dialog', detail: 'that it is signed out; type /login there, or run `copilot login`' }
    : reading;
}

function letters(text: string): string {
  return text.replace(/[^\p{L}\p{N}]/gu, '');
}

/** Requests are shown in order, so this is a second check: against a transcript that lags behind the screen. */
function showsRequest(rows: string[], { arguments: details, attempt }: ApprovalAnswer, { asks }: State): boolean {
  const subject = SUBJECT.exec(details)?.[1]?.replace(/\\(u.{4}|.)/g, '');
  const top = rows.findLastIndex((row) => row.startsWith('╭'));
  // With nothing to compare, as in a short pane, only a lone request is answered, and only once.
  if ((subject === undefined || top === -1) && attempt === 0 && asks.length === 1) return true;
  if (subject === undefined) return false;
  const shown = letters(rows.slice(Math.max(top, 0)).join(''));
  // A path may be shown relative to the workspace, or as its directory.
  if (!details.includes('"fullCommandText"'))
    return subject
      .split('/')
      .slice(-2)
      .some((step) => shown.includes(letters(step)));
  const parts = subject.split(/\[REDACTED:\w+\]/).map(letters);
  return top === -1
    ? shown.includes(parts.at(-1)!.slice(-VISIBLE_END_CHARS))
    : parts.every((part) => shown.includes(part));
}

/**
 * Answers through the dialog. Copilot's permission hook is no use for this: it runs before Copilot's own rules, and
 * its yes would override the user's denials.
 */
export function answerApproval(host: HostApi, answer: ApprovalAnswer, state: State, { rows }: Screen): Action[] | null {
  if (state.asks[0] !== answer.key || !showsRequest(rows, answer, state)) return null;
  // The plain Yes, never one that remembers the choice.
  const option = answer.decision === 'approve' ? /^│[❯\s]+(\d)\.\s*Yes\s*│$/ : /^│[❯\s]+(\d)\.\s*No\b/;
  const row = rows.findLast((candidate) => option.test(candidate));
  if (row === undefined) return null;
  const number = option.exec(row)![1]!;
  const choose: Action = { type: 'keys', keys: number, awaitText: row.slice(row.indexOf(number)) };
  if (!row.includes('and tell')) return [choose];
  return [choose, { type: 'keys', keys: `${host.pasteLine(answer.reason)}\r`, awaitText: `❯ ${number}. No` }];
}
