import { RunBoard } from '@crewd/protocol';
import type { Envelope } from '@crewd/protocol';
import { resolveRun, withDaemon } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { watchJournal } from '../journal-feed.js';
import { oneLine, print, printJson, shortId, tell } from '../output.js';

const VALUE_CHARS = 120;
const DETAIL_CHARS = 400;
const STATE_COLUMNS = 'waitingUser'.length;
const NO_RUN = '-';

/** A payload's fields that have a value, as `name=value`. It needs no case for each type, so no type is missed. */
function fieldsOf(payload: object): string[] {
  return Object.entries(payload).flatMap(([name, value]: [string, unknown]) => {
    if (value === null || name.endsWith('Id')) return [];
    if (typeof value === 'object' && !Array.isArray(value)) return fieldsOf(value);
    if (name === 'kind' && typeof value === 'string') return oneLine(value, VALUE_CHARS);
    const isWord = typeof value === 'string' && /^[\w./:-]+$/.test(value);
    const shown = typeof value === 'string' ? oneLine(value, VALUE_CHARS) : value;
    return `${name}=${isWord ? (shown as string) : JSON.stringify(shown)}`;
  });
}

function lineOf({ timestamp, runId, event }: Envelope, board: RunBoard): string {
  const state = board.rows.get(runId ?? NO_RUN)?.state ?? NO_RUN;
  const detail = oneLine(fieldsOf(event.payload).join(' '), DETAIL_CHARS);
  const run = shortId(runId ?? NO_RUN.padEnd(8));
  return [timestamp, run, state.padEnd(STATE_COLUMNS), event.type, detail].join('  ').trimEnd();
}

export async function monitor(invocation: Invocation): Promise<void> {
  const given = invocation.text('--run-id');
  const only = given === undefined ? undefined : await withDaemon(invocation, (client) => resolveRun(client, given));
  const board = new RunBoard();
  await watchJournal(invocation.paths, {
    onEvent(envelope) {
      if (only !== undefined && envelope.runId !== only) return;
      if (invocation.has('--json')) return printJson(envelope, 0);
      board.apply(envelope);
      print(lineOf(envelope, board));
    },
    onDaemon: (isThere) => tell(isThere ? 'the daemon is back' : 'the daemon has gone; waiting for the next', 'dim'),
  });
}
