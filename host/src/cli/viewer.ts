// oxlint-disable no-control-regex -- terminal sequences are made of control characters
import { createConnection } from 'node:net';
import type { Socket } from 'node:net';
import { ATTACH_MARKER, CrewError, messageOf } from '@crewd/protocol';
import { resizeSequence } from '../keeper/viewer-input.js';

/** A keeper sends the marker at once; this allows for a loaded machine. */
const MARKER_TIMEOUT_MS = 5_000;
/** Ctrl-], also as the kitty and xterm keyboard protocols spell it once a vendor has turned one on. */
const DETACH_KEY = /\x1d|\x1b\[93(?::\d*)*;(?:5|69|133|197)(?::1)?u|\x1b\[27;5;93~/;
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'];

/** Undoes every mode that a vendor may have set on the person's terminal. */
const RESTORE_TERMINAL = [
  '\x18\x1b[?2026l', // an unfinished sequence or frame
  '\x1b[<99u\x1b[?1049l\x1b[<99u\x1b[>4m', // keyboard protocols, on both screens
  '\x1b[?1000;1002;1003;1004;1006;2004;2031;2048l', // mouse, focus, paste, theme and size reports
  '\x1b[?1l\x1b>\x1b[4l\x1b[?7h\x1b[r', // key modes, insertion, wrapping, the scroll region
  '\x1b[0m\x1b[0 q\x1b[?25h\x1b[999;1H\r\n', // colours and the cursor
].join('');

/** Connects, and resolves with the socket paused just after the marker. */
function connectLive(path: string): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const socket = createConnection(path);
    const refuse = (cause: unknown): void => {
      socket.destroy();
      const remedy = 'Its worker may have ended. `crewd runs` lists the runs.';
      reject(new CrewError(`cannot attach to ${path}: ${messageOf(cause)}`, remedy));
    };
    const readMarker = (): void => {
      const marker = socket.read(ATTACH_MARKER.length) as Buffer | null;
      if (marker === null) return;
      socket.setTimeout(0).off('readable', readMarker);
      if (marker.toString() === ATTACH_MARKER) resolve(socket);
      else refuse('it is not an attach socket');
    };
    socket.on('error', refuse).on('readable', readMarker);
    socket.on('end', () => refuse('it closed the connection'));
    socket.setTimeout(MARKER_TIMEOUT_MS, () => refuse('it did not answer as an attach socket'));
  });
}

/** Shows a worker's terminal on this one until the person detaches or the worker ends. */
export async function view(path: string): Promise<'detached' | 'ended'> {
  const socket = await connectLive(path);
  const { stdin, stdout } = process;
  let finish!: (ending: 'detached' | 'ended') => void;
  const finished = new Promise<'detached' | 'ended'>((resolve) => (finish = resolve));
  const detach = (): void => finish('detached');
  const sendSize = (): void => {
    if (stdout.isTTY && stdout.columns > 0) socket.write(resizeSequence(stdout));
  };
  const sendKeys = (chunk: Buffer): void => {
    const detachAt = chunk.toString('latin1').search(DETACH_KEY);
    socket.write(detachAt === -1 ? chunk : chunk.subarray(0, detachAt));
    if (detachAt !== -1) detach();
  };

  if (stdin.isTTY) stdin.setRawMode(true);
  sendSize();
  stdout.on('resize', sendSize);
  stdin.on('data', sendKeys).on('end', detach).on('error', detach).resume();
  for (const signal of ENDING_SIGNALS) process.on(signal, detach);
  socket.on('close', () => finish('ended')).pipe(stdout, { end: false });
  try {
    return await finished;
  } finally {
    for (const signal of ENDING_SIGNALS) process.off(signal, detach);
    stdout.off('resize', sendSize);
    stdin.off('data', sendKeys).off('end', detach).pause();
    socket.unpipe(stdout).destroySoon();
    if (stdout.isTTY) stdout.write(RESTORE_TERMINAL);
    if (stdin.isTTY) stdin.setRawMode(false);
  }
}
