import { createHash } from 'node:crypto';
import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';

const CHUNK_BYTES = 1024 * 1024;
/** A longer line is skipped and reported. The limit is high because a line may hold a pasted image or a whole file. */
const MAX_LINE_BYTES = 64 * 1024 * 1024;
/** How many bytes before the cursor must be unchanged for the file to count as the same one. */
const ANCHOR_BYTES = 256;
/** How many lines a rewrite can remove before the position is lost. Vendors remove only the first few of one turn. */
const REMEMBERED_LINES = 48;
const NEWLINE = 0x0a;

/** A position in a file. It holds hashes and no text, because it is stored unredacted. */
export interface FileCursor {
  offset: number;
  anchor: string;
  recent: string[];
}

export interface FollowedFile {
  path: string;
  /** Set if the adapter asked for a pattern. Until a match is found, `path` is `directory` joined with `matching`. */
  search?: { directory: string; matching: string; isFound: boolean };
  format: 'transcript' | 'status';
  cursor: FileCursor;
}

export type Reading = { cursor: FileCursor } & (
  { kind: 'entry'; entry: unknown } | { kind: 'rewound' | 'moved' } | { kind: 'unreadable'; detail: string }
);

export const START: FileCursor = { offset: 0, anchor: '', recent: [] };

interface Line {
  /** The line with its newline. For an oversized line, only its end. */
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

/** Yields complete lines only. A half-written line is left for the next read. */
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
 * Finds the cursor's position in a rewritten file: just after the furthest remembered line that occurs exactly once.
 * The newest remembered line is not enough, because it may be gone and an older line may be identical.
 */
function relocate(fd: number, size: number, { recent }: FileCursor): Reading {
  const ends = new Map<string, number[]>(recent.map((lineHash) => [lineHash, []]));
  for (const { bytes, end } of linesFrom(fd, 0, size)) ends.get(hash(bytes))?.push(end);
  const distinct = recent.filter((lineHash) => recent.indexOf(lineHash) === recent.lastIndexOf(lineHash));
  const lastMatch = distinct
    .filter((lineHash) => ends.get(lineHash)!.length === 1)
    .toSorted((a, b) => ends.get(a)![0]! - ends.get(b)![0]!)
    .at(-1);
  const kept = recent.slice(0, lastMatch === undefined ? 0 : recent.indexOf(lastMatch) + 1);
  const cursor = cursorAt(fd, lastMatch === undefined ? 0 : ends.get(lastMatch)![0]!, kept);
  return { kind: lastMatch !== undefined && lastMatch === distinct.at(-1) ? 'moved' : 'rewound', cursor };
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
  // Skips an empty file, which is in the middle of a rewrite.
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
  // Ignores content that does not parse, because the file is only half written.
  if (reading.kind === 'entry') yield reading;
}

/** Yields a followed file's content after its cursor. Each reading carries the cursor that follows it. */
export function* readFollowed({ path, format, cursor }: FollowedFile): Generator<Reading> {
  let fd: number;
  try {
    // Opens without blocking, because a FIFO at that path would freeze the daemon.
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
