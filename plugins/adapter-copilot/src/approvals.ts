import type { Action, ApprovalAnswer, HostApi, Observation, Screen } from '@crewd/protocol/plugin';
import type { EventData } from './messages.js';
import { mainPane, showsComposer } from './screen.js';
import type { State } from './state.js';

/** The first of these that a request has is what its dialog shows: for a command on an outside path, only the path. */
const SUBJECT_FIELDS = 'paths url fullCommandText fileName path toolName fact extensionName name'.split(' ');
/** What else a person needs to see of a request. The rest is Copilot's own analysis of it. */
const OTHER_FIELDS = `intention diff serverName args toolArgs hookMessage warning operation capabilities
  environmentVariables requestSandboxBypass requestSandboxBypassReason`.split(/\s+/);
const SUBJECT = new RegExp(String.raw`"(${SUBJECT_FIELDS.join('|')})":\[?"((?:[^"\\]|\\.)*)`);

/** Of a request that is taller than the screen, only the end is in view. */
const VISIBLE_END_CHARS = 120;
/** For a screen reader a dialog has no border, and its title is at most this far above the box inside it. */
const TITLE_ROWS = 4;
/** A row of a dialog's list: its number and its label. */
const CHOICE = /^(?:[│❯\s]|Current selection:)+(\d)\.\s*(.*?)[\s│]*$/;
/** The label of a choice that opens a text field. In a narrow pane its end is on the next row. */
const TAKES_REASON = /and tell|\(Esc to stop\)/;

export function readPermission(state: State, type: string, data: EventData): Observation[] {
  const { requestId: key, permissionRequest, promptRequest, resolvedByHook, result } = data;
  if (!key || resolvedByHook) return [];
  if (type === 'permission.completed') {
    state.asks = state.asks.filter((ask) => ask !== key);
    const decision = result?.kind?.startsWith('approved') ? 'approve' : 'deny';
    const wasChosen = decision === 'approve' || result?.kind === 'denied-interactively-by-user';
    return [{ type: 'approvalClosed', key, ...(wasChosen && { decision }) }];
  }
  state.asks.push(key);
  const request = { ...permissionRequest, ...promptRequest };
  const shown = [...SUBJECT_FIELDS, ...OTHER_FIELDS].filter((field) => request[field]);
  const details = shown.length > 0 ? Object.fromEntries(shown.map((field) => [field, request[field]])) : request;
  const action = typeof permissionRequest?.kind === 'string' ? permissionRequest.kind : 'a tool';
  const [first] = (permissionRequest?.commandSegments ?? []) as { workingDirectory?: string | null }[];
  const directory = first?.workingDirectory ?? undefined;
  return [{ type: 'approvalWanted', key, action, arguments: JSON.stringify(details), ...(directory && { directory }) }];
}

function letters(text: string): string {
  return text.replace(/[^\p{L}\p{N}]/gu, '');
}

/** -1 if it is above the screen. */
function topOfDialog(rows: string[]): number {
  const box = rows.findLastIndex((row) => row.startsWith('╭'));
  const hasBorder = rows.slice(box).some((row) => row.startsWith('│') && CHOICE.test(row));
  if (box === -1 || hasBorder) return box;
  // Only this dialog can have two boxes inside it.
  const pathTitle = rows.lastIndexOf('Allow path access');
  return pathTitle === -1 ? Math.max(box - TITLE_ROWS, 0) : pathTitle;
}

/** Requests are shown in order, so this is a second check: against a transcript that lags behind the screen. */
function showsRequest(rows: string[], { arguments: details, attempt }: ApprovalAnswer, { asks }: State): boolean {
  const [, field, escaped] = SUBJECT.exec(details) ?? [];
  const subject = escaped?.replace(/\\(u.{4}|.)/g, '');
  const top = topOfDialog(rows);
  // With nothing to compare, as in a short pane, only a lone request is answered, and only once.
  if ((subject === undefined || top === -1) && attempt === 0 && asks.length === 1) return true;
  if (subject === undefined) return false;
  const shown = letters(rows.slice(Math.max(top, 0)).join(''));
  const parts = subject.split(/\[REDACTED:\w+\]/).map(letters);
  // A file may be shown relative to the workspace.
  if (field === 'fileName' || field === 'path') return shown.includes(letters(subject.split('/').at(-1)!));
  return top === -1
    ? shown.includes(parts.at(-1)!.slice(-VISIBLE_END_CHARS))
    : parts.every((part) => shown.includes(part));
}

/**
 * Answers through the dialog. Copilot's permission hook is no use for this: it runs before Copilot's own rules, and
 * its yes would override the user's denials.
 */
export function answerDialog(host: HostApi, answer: ApprovalAnswer, state: State, screen: Screen): Action[] | null {
  const { rows } = mainPane(screen);
  if (state.asks[0] !== answer.key || showsComposer(host, screen) || !showsRequest(rows, answer, state)) return null;
  // The plain Yes, never one that remembers the choice.
  const wanted = answer.decision === 'approve' ? /^Yes$/ : /^(No\b|\d+ ?\(Esc to stop\))/;
  const choices = rows.map((row) => CHOICE.exec(row) ?? []);
  const [, number, label = ''] = choices.findLast(([, , text = '']) => wanted.test(text)) ?? [];
  if (number === undefined) return null;
  const choose: Action = { type: 'keys', keys: number, awaitText: `${number}. ${label}` };
  if (!TAKES_REASON.test(label)) return [choose];
  const marker = rows.some((row) => row.includes('Current selection:')) ? 'Current selection:' : '❯';
  // Each retry may have typed its number into the field, if the field was already open.
  const keys = `${'\x7f'.repeat(answer.attempt)}${host.pasteLine(answer.reason)}\r`;
  return [choose, { type: 'keys', keys, awaitText: `${marker} ${number}.${answer.attempt === 0 ? ' No' : ''}` }];
}
