// A file that was committed before its attributes were set, such as with CRLF before `text`, looks changed to git
// though nobody has touched it.
import { closeSync, lstatSync, openSync, readSync } from 'node:fs';
import { join } from 'node:path';
import { filterInSlices } from '../../system/concurrency.js';
import { pathsWith } from './attributes.js';
import { Git, joinPaths } from './git.js';

const CONVERSIONS = ['text', 'crlf', 'eol', 'ident', 'filter', 'working-tree-encoding'];
const CHUNK_BYTES = 64 * 1024;

/** Gives the commit's index entry of each modified file that git converts on its way in, by its path. */
async function findConverted(indexed: Git, commit: string): Promise<Map<string, string>> {
  const fields = await indexed.paths('diff-index', '--cached', '-z', '--no-renames', '--diff-filter=M', commit, '--');
  const modified = new Map<string, string>();
  for (let at = 0; at < fields.length; at += 2) {
    const [path, [, mode, id]] = [fields[at + 1]!, /^:(100\d+) \1 (\w+)/.exec(fields[at]!) ?? []];
    if (mode) modified.set(path, `${mode} ${id}\t${path}`);
  }
  if (modified.size === 0) return modified;
  const converted = await pathsWith(indexed, [...modified.keys()], CONVERSIONS);
  return new Map(converted.map((path) => [path, modified.get(path)!]));
}

function haveSameBytes(...files: [Buffer, Buffer]): boolean {
  const [one, other] = files.map((file) => lstatSync(file, { throwIfNoEntry: false }));
  if (!one?.isFile() || !other?.isFile() || one.size !== other.size) return false;
  const fds = files.map((file) => openSync(file, 'r'));
  try {
    for (let at = 0; at < one.size; at += CHUNK_BYTES) {
      const [left, right] = fds.map((fd) => {
        const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
        return chunk.subarray(0, readSync(fd, chunk));
      });
      if (!left!.equals(right!)) return false;
    }
    return true;
  } finally {
    for (const fd of fds) closeSync(fd);
  }
}

/**
 * Gives the earlier index entries of the files that count as modified, but are byte for byte what a checkout of the
 * base writes. `scratch` is a directory that the caller removes.
 */
export async function entriesOfUntouchedFiles(
  indexed: Git,
  scratch: string,
  start: string,
  measuredFrom: () => Promise<string>,
): Promise<string[]> {
  if ((await findConverted(indexed, start)).size === 0) return [];
  const base = await measuredFrom();
  // A worker that changes the attributes means the files to be converted.
  if (await indexed.text('diff-index', '--cached', '--name-only', base, '--', ':(glob)**/.gitattributes')) return [];
  const entries = await findConverted(indexed, base);
  // An LFS pointer is left as it is, which spares a download: a file that has one is normalised.
  const earlier = indexed.with({ GIT_INDEX_FILE: join(scratch, 'earlier'), GIT_LFS_SKIP_SMUDGE: '1' });
  const written = new Git(join(scratch, 'files'));
  await earlier.text('read-tree', base);
  await earlier.attempt(
    ['checkout-index', '-z', '--stdin', `--prefix=${written.directory}/`],
    joinPaths([...entries.keys()]),
  );
  const same = await filterInSlices([...entries.keys()], (path) =>
    haveSameBytes(indexed.fileAt(path), written.fileAt(path)),
  );
  return same.map((path) => entries.get(path)!);
}
