import assert from 'node:assert/strict';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LIMITS, LineSplitter } from '@crewd/protocol';
import * as fc from 'fast-check';
import { ViewerInputReader } from '../dist/keeper/viewer-input.js';
import { ViewerOutput } from '../dist/keeper/viewer-output.js';
import { checkEnvelope } from '../dist/core/rpc/envelope.js';
import { readFollowed, START } from '../dist/system/file-reader.js';
import { cut, holds, SIZES, textOf } from './support/fuzz.js';

const latin1 = (text) => Buffer.from(text, 'latin1');
const NOISE = textOf(['\n', '\n', '\r', ' ', '1', '"', '[', ']', '\0', '\xc3', '\xa9', '\xff'], 40).map(latin1);

describe('frames, fuzzed', () => {
  it('are the lines of any bytes, however those are cut', () => {
    holds(500, NOISE, SIZES, fc.integer({ min: 1, max: 8 }), (bytes, sizes, limit) => {
      const seen = [];
      const splitter = new LineSplitter(limit, { line: (text) => seen.push(text), overflow: () => seen.push(null) });
      for (const chunk of cut(bytes, sizes)) splitter.push(chunk);
      const lines = bytes.toString('latin1').split('\n');
      const expected = lines.flatMap((line, index) => {
        const text = latin1(line).toString();
        return line.length > limit ? [null] : index < lines.length - 1 && text.trim() ? [text] : [];
      });
      assert.deepEqual(seen, expected);
    });
  });

  it('are each a well-formed request or an invalid_request error', () => {
    const or = (usual) => fc.oneof({ weight: 3, arbitrary: usual }, { weight: 1, arbitrary: fc.jsonValue() });
    const fields = { jsonrpc: fc.constant('2.0'), id: fc.nat(), method: fc.string(), params: fc.constant({}) };
    const request = fc.record(Object.fromEntries(Object.entries(fields).map(([key, usual]) => [key, or(usual)])), {
      requiredKeys: ['jsonrpc'],
    });
    holds(500, or(request), (value) => {
      const checked = checkEnvelope(value);
      if ('error' in checked) {
        assert.equal(checked.error.code, -32600);
        assert.ok(checked.id === null || checked.id === value.id);
      } else {
        assert.deepEqual(checked, { jsonrpc: '2.0', id: value.id, method: value.method, params: value.params ?? {} });
        assert.deepEqual([value.jsonrpc, typeof checked.method, typeof checked.params], ['2.0', 'string', 'object']);
      }
    });
  });

  it('are never answered under another id', () => {
    const digits = fc.oneof(fc.bigInt({ min: -(2n ** 64n), max: 2n ** 64n }), fc.integer(), fc.constant(10n ** 400n));
    holds(200, digits, (id) => {
      const checked = checkEnvelope(JSON.parse(`{"jsonrpc":"2.0","id":${id},"method":"m"}`));
      assert.equal(JSON.stringify(checked.id), 'error' in checked ? 'null' : String(id));
    });
  });

  it('are refused exactly when nested past the limit', () => {
    holds(100, fc.array(fc.boolean(), { minLength: 55, maxLength: 70 }), (levels) => {
      const params = levels.reduce((inner, isList) => (isList ? [1, inner] : { a: inner }), 0);
      assert.equal(
        'error' in checkEnvelope({ jsonrpc: '2.0', method: 'm', params }),
        levels.length >= LIMITS.jsonDepth,
      );
    });
  });
});

describe('a transcript, fuzzed', () => {
  let directory;
  before(() => (directory = mkdtempSync(join(tmpdir(), 'crew-fuzz-'))));
  after(() => rmSync(directory, { recursive: true }));

  /** Returns a function that gives the file new contents and reads on, with a cursor that was stored as JSON. */
  function follow() {
    const file = { path: join(directory, 'transcript'), format: 'transcript', cursor: START };
    return (contents) => {
      rmSync(file.path, { force: true });
      writeFileSync(file.path, contents);
      return Array.from(readFollowed(file)).flatMap(({ kind, entry, cursor }) => {
        file.cursor = JSON.parse(JSON.stringify(cursor));
        return kind === 'moved' ? [] : [kind === 'entry' ? entry : kind];
      });
    };
  }
  const linesOf = (entries) => entries.map((entry) => `${JSON.stringify(entry)}\n`).join('');

  it('reads the same from any bytes, however they grow', () => {
    holds(60, NOISE, SIZES, (bytes, sizes) => {
      const [whole, read] = [follow()(bytes), follow()];
      let length = 0;
      assert.deepEqual(
        cut(bytes, sizes).flatMap((chunk) => read(bytes.subarray(0, (length += chunk.length)))),
        whole,
      );
    });
  });

  it('neither repeats nor drops a line when the last ones are taken back, though one has an old twin', () => {
    holds(60, fc.integer({ min: 5, max: 70 }), fc.nat(4), fc.integer({ min: 1, max: 4 }), (count, twin, taken) => {
      const lines = [...Array.from({ length: count }, (_, id) => ({ id })), 'mode'];
      lines.splice(twin, 0, 'mode');
      const read = follow();
      read(linesOf(lines));
      const after = read(linesOf([...lines.slice(0, -taken), { id: 'new' }]));
      assert.deepEqual(
        after.filter((entry) => entry.id !== undefined),
        [{ id: 'new' }],
      );
    });
  });

  it('says so whenever it starts again from the top', () => {
    holds(60, fc.array(fc.nat(2), { minLength: 1, maxLength: 6 }), (lines) => {
      const read = follow();
      read(linesOf(lines));
      assert.deepEqual(read(linesOf(['other'])), ['rewound', 'other']);
    });
  });
});

describe("a viewer's streams, fuzzed", () => {
  const PARTS = ['\x1b', '\x1b[', '\x1b[6', '\x1b]', '\x1b]0;', '\x1b]52;c;', '\x1bP$q', '\x1b_Ga=q', '\x1b\\', '\x07'];
  const OUTPUT = textOf([...PARTS, '\x1b[c', '\x1b[6n', '[', ']', '?', 'n', 'c', 'm', '1;', '\x18', '\xc3', '\xa9']);
  // The last two bytes end whatever is held back.
  const shown = (chunks) => {
    const output = new ViewerOutput();
    return Buffer.concat([...chunks, latin1('\x18.')].map((chunk) => output.filter(chunk))).toString('latin1');
  };

  it('show the same however the output is cut', () => {
    holds(2_000, OUTPUT, SIZES, (text, sizes) => assert.equal(shown(cut(latin1(text), sizes)), shown([latin1(text)])));
  });

  it('never make a query out of what stood around another', () => {
    holds(2_000, OUTPUT, (text) => {
      const once = shown([latin1(text)]);
      assert.equal(shown([latin1(once)]), `${once}\x18.`);
    });
  });

  /** A lone Esc is passed on at once by design, so no cut is made straight after one. */
  function inputsOf(text, sizes) {
    const inputs = [];
    const reader = new ViewerInputReader((input) => inputs.push(input));
    let pending = '';
    for (const chunk of cut(latin1(text), sizes)) {
      pending += chunk.toString('latin1');
      if (pending.endsWith('\x1b')) continue;
      reader.push(latin1(pending));
      pending = '';
    }
    reader.push(latin1(`${pending}\x07...`));
    const joined = (field) => inputs.map((input) => input[field].toString('latin1')).join('');
    return { bytes: joined('bytes'), keys: joined('keys'), size: inputs.findLast(({ size }) => size)?.size };
  }

  it('pass on every byte that is typed, in order', () => {
    holds(1_000, textOf([...PARTS, '\x1b[M', 'R', 'u', ';', '\xff']), SIZES, (text, sizes) =>
      assert.equal(inputsOf(text, sizes).bytes, `${text}\x07...`),
    );
  });

  it('find the same keys and size among reports, however the input is cut', () => {
    const keys = ['a', '\r', '\xc3\xa9', '\x1b[A', '\x1b[200~', '\x1b[97;5u', '\x1b[<0;1;1M'];
    const reports = [
      '\x1b[3;4R',
      '\x1b[?62;4c',
      '\x1b[I',
      '\x1b[?2026;2$y',
      '\x1b[97;1:3u',
      '\x1b[<35;9;9M',
      '\x1b[MC!!',
    ];
    const strings = ['\x1b]11;rgb:0/0/0\x1b\\', '\x1b]10;rgb:0/0/0\x07', '\x1bP>|xterm\x1b\\'];
    const resize = '\x1b[8;24;80t';
    holds(1_000, fc.array(fc.constantFrom(...keys, ...reports, ...strings, resize)), SIZES, (pieces, sizes) =>
      assert.deepEqual(inputsOf(pieces.join(''), sizes), {
        bytes: `${pieces.filter((piece) => piece !== resize).join('')}\x07...`,
        keys: `${pieces.filter((piece) => keys.includes(piece)).join('')}\x07...`,
        size: pieces.includes(resize) ? { rows: 24, columns: 80 } : undefined,
      }),
    );
  });
});
