import assert from 'node:assert/strict';
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { readFollowed, START } from '../dist/system/file-reader.js';

const linesOf = (entries) => entries.map((entry) => `${JSON.stringify(entry)}\n`).join('');

describe('following a transcript', () => {
  let directory;
  beforeEach(() => (directory = mkdtempSync(join(tmpdir(), 'crew-reader-'))));
  afterEach(() => rmSync(directory, { recursive: true }));

  function follow() {
    const file = { path: join(directory, 'transcript'), format: 'transcript', cursor: START };
    writeFileSync(file.path, '');
    const read = () =>
      Array.from(readFollowed(file)).flatMap(({ kind, entry, cursor }) => {
        file.cursor = cursor;
        return kind === 'moved' ? [] : [entry ?? kind];
      });
    return { path: file.path, read };
  }

  it('gives each line once, wherever the writes are cut', () => {
    const entries = fc.array(fc.record({ text: fc.string({ unit: 'grapheme' }) }), { maxLength: 8 });
    fc.assert(
      fc.property(entries, fc.integer({ min: 1, max: 40 }), (written, size) => {
        const { path, read } = follow();
        const bytes = Buffer.from(linesOf(written));
        const seen = [];
        for (let at = 0; at < bytes.length; at += size) {
          appendFileSync(path, bytes.subarray(at, at + size));
          seen.push(...read());
        }
        assert.equal(linesOf(seen), linesOf(written));
      }),
      { seed: 1, numRuns: 50 },
    );
  });

  it('reads on after its last lines are taken back, though bookkeeping lines repeat', () => {
    const { path, read } = follow();
    const mode = { mode: 'normal' };
    writeFileSync(path, linesOf([{ id: 1 }, mode, { id: 2 }, mode, { id: 3 }]));
    read();
    writeFileSync(path, linesOf([{ id: 1 }, mode, { id: 2 }, { id: 4 }, mode, { id: 5 }]));
    assert.deepEqual(read(), ['rewound', { id: 4 }, mode, { id: 5 }]);
  });
});
