// Reads, compares and writes the snapshot of the public surface.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { ROOT } from '../support/sandbox.js';
import { currentEntries } from './entries.js';
import { currentPluginTypes } from './plugin-types.js';
import { schemaBreaks } from './schema-breaks.js';
import { typeBreaks } from './type-breaks.js';

export const SNAPSHOT = join(ROOT, 'fixtures/surface');
const ENTRIES = 'schemas.jsonl';
/** Not `.d.ts`, so that it stays as the compiler wrote it, and no formatter or linter takes it for source. */
const TYPES = 'plugin-types.txt';

export function currentSurface() {
  return { entries: currentEntries(), types: currentPluginTypes() };
}

export function readSnapshot(directory) {
  const read = (name) => readFileSync(join(directory, name), 'utf8');
  return { entries: Object.fromEntries(read(ENTRIES).trimEnd().split('\n').map(JSON.parse)), types: read(TYPES) };
}

export function breaksSince(old, now) {
  const inTypes = old.types === now.types ? [] : typeBreaks([[old.types, now.types]])[0];
  return [...schemaBreaks(old.entries, now.entries), ...inTypes];
}

/** The names of what the snapshot lacks, or has in another form. */
export function unrecorded(old, now) {
  const names = Object.keys(now.entries).filter((name) => !isDeepStrictEqual(old.entries[name], now.entries[name]));
  return old.types === now.types ? names : [...names, 'the plugin types'];
}

/** Writes nothing over a break unless `isUnreleased`. */
export function record(directory, now, isUnreleased) {
  const breaks = existsSync(directory) ? breaksSince(readSnapshot(directory), now) : [];
  if (breaks.length > 0 && !isUnreleased) return { breaks, isRecorded: false };
  const lines = Object.entries(now.entries).map((entry) => `${JSON.stringify(entry)}\n`);
  mkdirSync(directory, { recursive: true });
  writeFileSync(join(directory, ENTRIES), lines.join(''));
  writeFileSync(join(directory, TYPES), now.types);
  return { breaks, isRecorded: true };
}
