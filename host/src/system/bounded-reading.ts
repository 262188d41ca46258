// Reads input that has a limit, and refuses more at once.
import { readFileSync, statSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';

function overLimit(limit: string): Error {
  return new Error(`it is over the limit of ${limit}`);
}

/** Reads a regular file. */
export function readFileUpTo(path: string, mostBytes: number): Buffer {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Error('it is not a file');
  if (stats.size > mostBytes) throw overLimit(`${mostBytes} bytes`);
  return readFileSync(path);
}

/** `limit` is how a refusal states the limit. */
export function readStreamUpTo(
  stream: Readable,
  mostBytes: number,
  limit: string = `${mostBytes} bytes`,
): Promise<Buffer> {
  let bytes = 0;
  return buffer(
    stream.map((chunk: Buffer) => {
      if ((bytes += chunk.length) > mostBytes) throw overLimit(limit);
      return chunk;
    }),
  );
}
