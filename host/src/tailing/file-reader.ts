import { createHash } from 'node:crypto';
import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';

const CHUNK_BYTES = 1024 * 1024;
/** A line may hold a pasted image or a whole file. One longer than this is skipped and reported. */
const MAX_LINE_BYTES = 64 * 1024 * 1024;
/** How many bytes before the cursor must be unchanged for the file to count as the same one. */
const ANCHOR_BYTES = 256;
/** How many lines a rewrite can take back before the place is lost. Vendors take back one turn's first few. */
const REMEMBERED_LINES = 48;
const NEWLINE = 0x0a;

/** A place in a file. It holds hashes only, since it is stored unredacted. */
export interface FileCursor {
  offset: number;
  anchor: string;
  recent: string[];
}

export interface FollowedFile {
  path: string;
  /** What the adapter asked for, if that was a pattern. Until it is found, `path` is the two joined. */
  search?: { directory: string; matching: string; isFound: boolean };
  format: 'transcript' | 'status';
  cursor: FileCursor;
}

export type Reading = { cursor: FileCursor } & (
  { kind: 'entry'; entry: unknown } | { kind: 'rewound' | 'moved' } | { kind: 'unreadable'; detail: string }
);

export const START: FileCursor = { offset: 0, anchor: '', recent: [] };

interface Line {
  /** With its newline. Of an oversized line, only the end. */
  bytes: Buffer;
  isWhole: boolean;
  end: number;
}

function hash(bytes: Buffer): string {
  return createHash('sha1').update(bytes).digest('base64').slice(0, 11);
}

function readAt(fd: number, position: number, length: number): Buffer {
  const buffer = Buffer.allocUnsafe(length);
  return buffer.subarray(0, readSync(fd, buffer, 0, length, position));
}

/** Complete lines only: one that is half written is left for the next reading. */
function* linesFrom(fd: number, start: number, size: number): Generator<Line> {
  let pieces: Buffer[] = [];
  let lineStart = start;
  for (let position = start; position < size;) {
    const chunk = readAt(fd, position, Math.min(CHUNK_BYTES, size - position));
    if (chunk.length === 0) return;
    let from = 0;
    for (let newline = chunk.indexOf(NEWLINE); newline !== -1; newline = chunk.indexOf(NEWLINE, from)) {
      const end = position + newline + 1;
      const bytes = Buffer.concat([...pieces, chunk.subarray(from, newline + 1)]);
      yield { bytes, isWhole: end - lineStart <= MAX_LINE_BYTES, end };
      [pieces, lineStart, from] = [[], end, newline + 1];
    }
    position += chunk.length;
    if (position - lineStart > MAX_LINE_BYTES) pieces = [];
    pieces.push(chunk.subarray(from));
  }
}

function cursorAt(fd: number, offset: number, recent: string[]): FileCursor {
  const length = Math.min(offset, ANCHOR_BYTES);
  return { offset, anchor: offset === 0 ? '' : hash(readAt(fd, offset - length, length)), recent };
}

/**
 * After a rewrite, the place is behind the furthest remembered line that is still there and has no twin. The newest
 * would not do: it may be gone, and what looks like it an old twin.
 */
function relocate(fd: number, size: number, { recent }: FileCursor): Reading {
  const ends = new Map<string, number[]>(recent.map((lineHash) => [lineHash, []]));
  for (const { bytes, end } of linesFrom(fd, 0, size)) ends.get(hash(bytes))?.push(end);
  const distinct = recent.filter((lineHash) => recent.indexOf(lineHash) === recent.lastIndexOf(lineHash));
  const landmark = distinct
    .filter((lineHash) => ends.get(lineHash)!.length === 1)
    .toSorted((a, b) => ends.get(a)![0]! - ends.get(b)![0]!)
    .at(-1);
  const kept = recent.slice(0, landmark === undefined ? 0 : recent.indexOf(landmark) + 1);
  const cursor = cursorAt(fd, landmark === undefined ? 0 : ends.get(landmark)![0]!, kept);
  return { kind: landmark !== undefined && landmark === distinct.at(-1) ? 'moved' : 'rewound', cursor };
}

function parseLine({ bytes, isWhole }: Line, cursor: FileCursor): Reading {
  if (!isWhole) return { kind: 'unreadable', detail: `a transcript line is over ${MAX_LINE_BYTES} bytes`, cursor };
  const text = bytes.toString('utf8');
  if (text.trim() === '') return { kind: 'moved', cursor };
  try {
    return { kind: 'entry', entry: JSON.parse(text), cursor };
  } catch {
    return { kind: 'unreadable', detail: 'a transcript line is not JSON', cursor };
  }
}

function* readTranscript(fd: number, size: number, from: FileCursor): Generator<Reading> {
  let cursor = from;
  // An empty file is one caught in the middle of a rewrite.
  if (size === 0) return;
  if (size < cursor.offset || cursorAt(fd, cursor.offset, []).anchor !== cursor.anchor) {
    const relocated = relocate(fd, size, cursor);
    cursor = relocated.cursor;
    yield relocated;
  }
  for (const line of linesFrom(fd, cursor.offset, size)) {
    cursor = cursorAt(fd, line.end, [...cursor.recent.slice(1 - REMEMBERED_LINES), hash(line.bytes)]);
    yield parseLine(line, cursor);
  }
}

function* readStatus(fd: number, size: number, cursor: FileCursor): Generator<Reading> {
  const bytes = readAt(fd, 0, Math.min(size, CHUNK_BYTES));
  const anchor = hash(bytes);
  if (anchor === cursor.anchor) return;
  const reading = parseLine({ bytes, isWhole: true, end: size }, { ...START, anchor });
  // Anything else was caught half written.
  if (reading.kind === 'entry') yield reading;
}

/** What a followed file holds past its cursor, each reading with the cursor that follows it. */
export function* readFollowed({ path, format, cursor }: FollowedFile): Generator<Reading> {
  let fd: number;
  try {
    // Non-blocking, or a FIFO at that path would freeze the daemon.
    fd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  } catch {
    return;
  }
  try {
    const stats = fstatSync(fd);
    if (stats.isFile()) yield* (format === 'transcript' ? readTranscript : readStatus)(fd, stats.size, cursor);
  } finally {
    closeSync(fd);
  }
}
