// Joins a page's WebSocket to a worker's terminal.
import type { WebSocket } from 'ws';
import { connectToAttachSocket } from '../../keeper/attach-client.js';
import { resizeSequence } from '../../keeper/viewer-input.js';
import type { DaemonLink } from './daemon-links.js';

const NORMAL_CLOSURE = 1000;

/** A binary frame holds keys, and a text frame the terminal's size, as `COLUMNS ROWS`. */
export async function relayTerminal(page: WebSocket, link: DaemonLink, runId: string): Promise<void> {
  const end = (why: string): void => {
    page.resume();
    page.close(NORMAL_CLOSURE, why);
  };
  page.on('error', () => page.terminate()).pause();
  const run = await link
    .caller(true)('run/get', { runId })
    .catch(() => undefined);
  const worker = run?.attachSocket && (await connectToAttachSocket(run.attachSocket).catch(() => undefined));
  if (!worker) return end(run ? 'It has no live worker.' : 'Its daemon did not answer.');
  if (page.readyState !== page.OPEN) return void worker.destroy();
  // Reads on only once the page has taken the last piece. The keeper redraws a viewer that falls behind.
  worker.on('data', (chunk: Buffer) => {
    worker.pause();
    page.send(chunk, () => worker.resume());
  });
  worker.on('close', () => end('The worker has ended.')).resume();
  page.on('message', (data: Buffer, isBinary) => {
    const [, columns, rows] = (!isBinary && /^(\d{1,4}) (\d{1,4})$/.exec(data.toString())) || [];
    if (isBinary) worker.write(data);
    else if (columns) worker.write(resizeSequence({ columns: Number(columns), rows: Number(rows) }));
  });
  return page.on('close', () => worker.end()).resume();
}
