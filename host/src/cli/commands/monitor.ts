import { setTimeout as sleep } from 'node:timers/promises';
import {
  ageOf,
  connectIfRunning,
  inWords,
  isFinal,
  labelOf,
  ResilientClient,
  RunBoard,
  statusOf,
} from '@crewd/protocol';
import type { CrewClient, Envelope, RunRow, RuntimePaths } from '@crewd/protocol';
import { fit } from '../../core/commands/columns.js';
import { credentialsFor, resolveRun, startOrConnect, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { oneLine, output, print, printJson, table, tell } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';
import { NO_RUNS, remedyFor } from '../wording.js';

const RETRY_MS = 200;
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

export interface Watcher {
  onEvent(envelope: Envelope): void;
  /** Called when the connection to the daemon is lost, and when it is restored. */
  onDaemon(isConnected: boolean): void;
}

/** Passes every event to the watcher once, from the first on, until a signal arrives or stdout is closed. */
export async function watchJournal(paths: RuntimePaths, watcher: Watcher): Promise<never> {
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

const FRAME_MS = 200;
const NOTE_CHARS = 300;
const QUIT_KEYS = /[q\u0003]/u; // oxlint-disable-line no-control-regex -- Ctrl-C, which raw mode passes as a key
/** Enter and leave the alternate screen, with the cursor hidden and wrapping off so that a long line is cut. */
const [ENTER, LEAVE] = ['\x1b[?1049h\x1b[?25l\x1b[?7l', '\x1b[?7h\x1b[?25h\x1b[?1049l'];

function cellsOf(row: RunRow): string[] {
  return [shortId(row.runId), row.adapter, statusOf(row), ageOf(row.firstSeen), oneLine(labelOf(row), NOTE_CHARS)];
}

function linesOf(board: RunBoard, hasDaemon: boolean, height: number): string[] {
  const rows = board.byUrgency();
  const [open, needingAttention] = [
    rows.filter(({ state }) => !isFinal(state)),
    rows.filter(({ attention }) => attention),
  ];
  const counts = `${rows.length} in all, ${open.length} open, ${needingAttention.length} waiting for you`;
  const title = `Runs: ${counts}${hasDaemon ? '' : '. No daemon is running'}. q quits.`;
  if (rows.length === 0) return [title, NO_RUNS];
  const fitting = rows.slice(0, height);
  const [header, ...cells] = table([['RUN', 'ADAPTER', 'STATE', 'AGE', 'TITLE'], ...fitting.map(cellsOf)]).split('\n');
  const body = fitting.flatMap(({ runId, attention }, index) => {
    if (!attention) return [cells[index]!];
    return [
      cells[index]!,
      `  ${inWords(attention.kind)}: ${oneLine(attention.detail, NOTE_CHARS)}`,
      `  ${remedyFor(runId, attention)}`,
    ];
  });
  return [title, header!, ...body].slice(0, height);
}

/** `crewd runs --watch`: the runs that fit the terminal, the most urgent first. */
export async function watchRuns(invocation: Invocation): Promise<void> {
  const { stdin, stdout } = process;
  if (!stdout.isTTY || invocation.has('--json'))
    throw invocation.misuse('--watch needs a terminal and gives no JSON; `crewd monitor` follows runs line by line');
  const board = new RunBoard();
  let [hasDaemon, drawn] = [true, ''];
  const draw = (): void => {
    const lines = linesOf(board, hasDaemon, stdout.rows).map((line) => fit(line, stdout.columns));
    const frame = `\x1b[H${lines.map((line) => `\x1b[2K${line}`).join('\r\n')}${lines.length < stdout.rows ? '\r\n\x1b[J' : ''}`;
    if (frame !== drawn) stdout.write((drawn = frame));
  };
  const leave = (): void => void stdout.write(LEAVE);
  stdout.write(ENTER);
  process.once('exit', leave);
  stdout.on('resize', () => (drawn = ''));
  if (stdin.isTTY) stdin.setRawMode(true).on('data', (keys) => QUIT_KEYS.test(String(keys)) && process.exit(0));
  const timer = setInterval(draw, FRAME_MS);
  try {
    await watchJournal(invocation.paths, {
      onEvent: (envelope) => board.apply(envelope),
      onDaemon: (isConnected) => (hasDaemon = isConnected),
    });
  } finally {
    // Leaves the alternate screen before an error is printed, or the error would vanish with that screen.
    clearInterval(timer);
    process.off('exit', leave);
    leave();
    if (stdin.isTTY) stdin.setRawMode(false).pause();
  }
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
