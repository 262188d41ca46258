import assert from 'node:assert/strict';
import { LineSplitter } from '@crewd/protocol';
import * as fc from 'fast-check';

describe('line framing', () => {
  it('gives the same lines and overflows however the bytes are cut', () => {
    const line = fc.string({ unit: fc.constantFrom('a', 'é', '語', '😀'), minLength: 1, maxLength: 12 });
    fc.assert(
      fc.property(fc.array(line), fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 }), (lines, sizes) => {
        const seen = [];
        const splitter = new LineSplitter(20, { line: (text) => seen.push(text), overflow: () => seen.push(null) });
        const bytes = Buffer.from(`${lines.join('\n\n')}\nunfinished`);
        for (let at = 0, turn = 0; at < bytes.length; turn++)
          splitter.push(bytes.subarray(at, (at += sizes[turn % sizes.length])));
        assert.deepEqual(
          seen,
          lines.map((text) => (Buffer.byteLength(text) > 20 ? null : text)),
        );
      }),
      { seed: 1 },
    );
  });
});
