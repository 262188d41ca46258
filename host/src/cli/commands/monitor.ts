import { setTimeout as sleep } from 'node:timers/promises';
import { connectIfRunning, ResilientClient, RunBoard } from '@crewd/protocol';
import type { CrewClient, Envelope, RuntimePaths } from '@crewd/protocol';
import { credentialsFor, resolveRun, startOrConnect, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { oneLine, output, print, printJson, tell } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';

const RETRY_MS = 200;
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

interface Watcher {
  onEvent(envelope: Envelope): void;
  /** Called when the connection to the daemon is lost, and when it is restored. */
  onDaemon(isConnected: boolean): void;
}

/** Passes every event to the watcher once, from the first on, until a signal arrives or stdout is closed. */
async function watchJournal(paths: RuntimePaths, watcher: Watcher): Promise<never> {
  for (const signal of ENDING_SIGNALS) process.once(signal, () => process.exit(0));
  output.mayBeClosed = true;
  process.stdout.once('error', () => process.exit());
  const credentials = credentialsFor('display');
  // Only the first connection may start a daemon, because watching must not undo a `crewd stop`.
  let open = (): Promise<CrewClient> => startOrConnect(paths, credentials);
  const client = new ResilientClient(() => open());
  await client.subscribe(0, (envelope) => watcher.onEvent(envelope));
  open = async (): Promise<CrewClient> => {
    watcher.onDaemon(false);
    let next: CrewClient | undefined;
    while (!(next = await connectIfRunning(paths, credentials))) await sleep(RETRY_MS);
    watcher.onDaemon(true);
    return next;
  };
  for (;;) await (await client.connection()).closed;
}

const VALUE_CHARS = 120;
const DETAIL_CHARS = 400;
const STATE_COLUMNS = 'waitingUser'.length;
const NO_RUN = '-';

/** Formats a payload's non-null fields as `name=value`. It is generic, so that it covers every event type. */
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
    onDaemon: (isConnected) =>
      tell(isConnected ? 'the daemon is back' : 'the daemon has gone; waiting for the next', 'dim'),
  });
}
