import { ageOf, isFinal, RunBoard } from '@crewd/protocol';
import type { RunRow } from '@crewd/protocol';
import { showControls } from '../system/terminal-text.js';
import type { Invocation } from './invocation.js';
import { watchJournal } from './journal-feed.js';
import { oneLine, shortId, table } from './output.js';
import { NO_RUNS, remedyFor } from './wording.js';

const FRAME_MS = 200;
const NOTE_CHARS = 300;
const QUIT_KEYS = /[q\u0003]/u; // oxlint-disable-line no-control-regex -- Ctrl-C, which raw mode passes as a key
/** The other screen, with no cursor and no wrapping, so that a long line is cut. */
const [ENTER, LEAVE] = ['\x1b[?1049h\x1b[?25l\x1b[?7l', '\x1b[?7h\x1b[?25h\x1b[?1049l'];

function fit(line: string, columns: number): string {
  return line.length > columns ? `${line.slice(0, columns - 1)}…` : line;
}

function cellsOf({ runId, adapter, state, firstSeen, attention, latestActivity }: RunRow): string[] {
  const note = attention ? `needs you (${attention.kind}): ${attention.detail}` : latestActivity;
  return [shortId(runId), adapter, state, ageOf(firstSeen), oneLine(note, NOTE_CHARS)];
}

function linesOf(board: RunBoard, hasDaemon: boolean, height: number): string[] {
  const rows = board.byUrgency();
  const [open, needy] = [rows.filter(({ state }) => !isFinal(state)), rows.filter(({ attention }) => attention)];
  const counts = `${rows.length} in all, ${open.length} open, ${needy.length} waiting for you`;
  const title = `Runs: ${counts}${hasDaemon ? '' : '. No daemon is running'}. q quits.`;
  if (rows.length === 0) return [title, NO_RUNS];
  const fitting = rows.slice(0, height);
  const [header, ...cells] = table([['RUN', 'ADAPTER', 'STATE', 'AGE', 'NOTE'], ...fitting.map(cellsOf)]).split('\n');
  const body = fitting.flatMap(({ runId, attention }, index) => {
    const remedy = attention && remedyFor(runId, attention);
    return remedy ? [cells[index]!, `  ${remedy}`] : [cells[index]!];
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
    const lines = linesOf(board, hasDaemon, stdout.rows).map((line) => fit(showControls(line), stdout.columns));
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
      onDaemon: (isThere) => (hasDaemon = isThere),
    });
  } finally {
    // Before the error is printed, or it would vanish with the screen.
    clearInterval(timer);
    process.off('exit', leave);
    leave();
    if (stdin.isTTY) stdin.setRawMode(false).pause();
  }
}
