// oxlint-disable no-control-regex -- terminal sequences are made of control characters
import type { Socket } from 'node:net';
import { CrewError, messageOf } from '@crewd/protocol';
import { connectToAttachSocket, MARKER_TIMEOUT_MS } from '../keeper/attach-client.js';
import { resizeSequence } from '../keeper/viewer-input.js';

/** How long to wait for the attach marker. A keeper sends it at once; this allows for a loaded machine. */
/** Ctrl-], also as the kitty and xterm keyboard protocols spell it once a vendor has turned one on. */
const DETACH_KEY = /\x1d|\x1b\[93(?::\d*)*;(?:5|69|133|197)(?::1)?u|\x1b\[27;5;93~/;
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'];

/** Switches to the alternate screen, which preserves the person's own screen. */
const TAKE_SCREEN = '\x1b[?1049h';
const RETURN_SCREEN = '\x1b[r\x1b[?1049l\x1b[<99u';
/** Undoes every mode that a vendor may have set. */
const RESET_MODES = [
  '\x18\x1b[?2026l', // an unfinished sequence or frame
  '\x1b[<99u\x1b[>4m', // keyboard protocols
  ...[1000, 1002, 1003, 1004, 1006, 2004, 2031, 2048].map((mode) => `\x1b[?${mode}l`), // mouse, focus, paste, theme, size
  '\x1b[?1l\x1b>\x1b[4l\x1b[?7h', // key modes, insertion, wrapping
  '\x1b[0m\x1b[0 q\x1b[?25h', // colours and the cursor
].join('');
const HOLD_NOTICE = '\x1b[r\x1b[999;1H\x1b[2K\x1b[7m The worker has ended. Enter closes this pane. \x1b[0m';

export type ViewEnding = 'detached' | 'ended';

export interface ViewOptions {
  /** Keeps the last screen up after the worker has ended, until Enter. */
  holds?: boolean;
  /** Asked when the socket closes. The view is not held if only the way to the worker is gone. */
  hasEnded?: () => Promise<boolean>;
  /** Detaches when it aborts. */
  signal?: AbortSignal;
}

function connect(path: string): Promise<Socket> {
  return connectToAttachSocket(path).catch((error: unknown) => {
    throw new CrewError(
      `cannot attach to ${path}: ${messageOf(error)}`,
      'Its worker may have ended: see `crewd runs`.',
    );
  });
}

/** Shows a worker's terminal in this process's terminal, and restores the latter however the view ends. */
export async function view(path: string, { holds = false, hasEnded, signal }: ViewOptions): Promise<ViewEnding> {
  const socket = await connect(path);
  const { stdin, stdout } = process;
  let leave!: () => void;
  const left = new Promise<void>((resolve) => (leave = resolve));
  const sendSize = (): void => {
    if (stdout.isTTY && stdout.columns > 0 && socket.writable) socket.write(resizeSequence(stdout));
  };
  const sendKeys = (chunk: Buffer): void => {
    const leaveAt = chunk.toString('latin1').search(socket.destroyed ? /[\r\x03\x1d]/ : DETACH_KEY);
    if (socket.writable) socket.write(leaveAt === -1 ? chunk : chunk.subarray(0, leaveAt));
    if (leaveAt !== -1) leave();
  };
  const hold = (isOver: boolean): void => (isOver ? void stdout.write(RESET_MODES + HOLD_NOTICE) : leave());
  const onClose = (): void =>
    holds && stdout.isTTY ? void (hasEnded?.() ?? Promise.resolve(true)).then(hold) : leave();

  if (stdin.isTTY) stdin.setRawMode(true);
  if (stdout.isTTY) stdout.write(TAKE_SCREEN);
  sendSize();
  stdout.on('resize', sendSize);
  stdin.on('data', sendKeys).on('end', leave).on('error', leave).resume();
  for (const name of ENDING_SIGNALS) process.on(name, leave);
  signal?.addEventListener('abort', leave);
  if (signal?.aborted) leave();
  socket.on('close', onClose).pipe(stdout, { end: false });

  await left;
  const ending = socket.destroyed ? 'ended' : 'detached';
  for (const name of ENDING_SIGNALS) process.off(name, leave);
  stdout.off('resize', sendSize);
  stdin.off('data', sendKeys).off('end', leave).pause();
  // Half-closes the socket until the keeper has read the last keys. If the keeper wrote to a fully closed socket, those
  // keys would be lost.
  socket.off('close', onClose).unpipe(stdout).resume().end();
  setTimeout(() => socket.destroy(), MARKER_TIMEOUT_MS).unref();
  if (stdout.isTTY) stdout.write(RESET_MODES + RETURN_SCREEN);
  if (stdin.isTTY) stdin.setRawMode(false);
  return ending;
}
