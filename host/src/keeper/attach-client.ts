import { createConnection } from 'node:net';
import type { Socket } from 'node:net';
import { ATTACH_MARKER, clock, messageOf } from '@crewd/protocol';

export const MARKER_TIMEOUT_MS = 5_000;

/**
 * Connects to an attach socket, and resolves with the socket paused just after the marker. Rejects with the reason if
 * the socket is not live.
 */
export function connectToAttachSocket(path: string, timeoutMs: number = MARKER_TIMEOUT_MS): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const socket = createConnection(path);
    const timer = clock.after(timeoutMs, () => refuse(`it sent no liveness marker within ${timeoutMs} ms`));
    const refuse = (cause: unknown): void => {
      timer.cancel();
      socket.destroy();
      reject(new Error(messageOf(cause)));
    };
    const readMarker = (): void => {
      const marker = socket.read(ATTACH_MARKER.length) as Buffer | null;
      if (marker === null) return;
      timer.cancel();
      socket.off('readable', readMarker);
      if (marker.toString() === ATTACH_MARKER) resolve(socket);
      else refuse('it is not an attach socket');
    };
    socket.on('error', refuse).on('readable', readMarker);
    socket.on('end', () => refuse('it closed the connection'));
  });
}
