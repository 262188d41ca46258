import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CrewError } from '@crewd/protocol';
import * as fc from 'fast-check';
import { setInLayer } from '../dist/core/config/layer-edit.js';
import { readLayer, requireUsable } from '../dist/core/config/layer-file.js';
import { Redactor } from '../dist/core/journal/redactor.js';
import { decodeText, encodeLike } from '../dist/system/text.js';
import { holds, textOf } from './support/fuzz.js';

describe('redaction, fuzzed', () => {
  const BODY = 'Q7ZX2LM9VB4NC8KD1RF6TG3Y';
  const TOKENS = [`sk-${BODY}`, `ghp_${BODY}`, `AKIA${BODY}`, `Bearer ${BODY}`, `eyJ${BODY}.e30K.x`, `a://u:${BODY}@h`];
  const knowing = (secret) => {
    const redactor = new Redactor();
    redactor.addSecrets([secret]);
    return redactor;
  };

  it('leaves no token that follows a control character or a colour, in plain text or JSON, wherever it is cut', () => {
    const before = fc.constantFrom(' ', '"', '\n', '\t', '\f', '\b', '\0', '\x07', '語', '\x1b[1;31m', '\x1b[m\x1b[K');
    const parts = fc.tuple(fc.string(), before, fc.constantFrom(...TOKENS), fc.string());
    holds(1_000, parts, fc.boolean(), fc.nat(80), (pieces, isJson, maxChars) => {
      const text = isJson ? JSON.stringify(pieces.join('')) : pieces.join('');
      assert.doesNotMatch(new Redactor().detail(text, maxChars), /Q7ZX2/);
    });
  });

  it('leaves no character of a known secret, even one that overlaps itself', () => {
    const secret = fc.string({ unit: fc.constantFrom('1', '2'), minLength: 8, maxLength: 10 });
    holds(500, secret, fc.nat(8), (value, length) => {
      const text = value.slice(0, length) + value;
      // Digits before the first occurrence make it part of a longer word.
      const expected = text.startsWith(value) ? '[REDACTED:environment_secret]' : text;
      assert.equal(knowing(value).text(text), expected);
    });
  });

  it('leaves no known secret that is quoted, trimmed or shown on a terminal', () => {
    const secret = fc.tuple(
      textOf([' ', '\n'], 1),
      textOf(['"', '\\', '\n', 'é', '$&'], 4),
      textOf([' ', '\r', '\n'], 2),
    );
    const form = fc.constantFrom(
      (value) => value,
      (value) => JSON.stringify(value),
      (value) => value.trim(),
      (value) => JSON.stringify(value.trim()),
      (value) => value.replaceAll('\n', '\r\n'),
    );
    holds(500, secret, form, fc.string(), ([start, middle, end], shown, around) => {
      const value = `${start}Q7ZX2${middle}Q7ZX2${end}`;
      assert.doesNotMatch(knowing(value).text(`${around} ${shown(value)} ${around}`), /Q7ZX2/);
    });
  });

  it('takes a token as long as a large transcript line', () => {
    const run = 'a'.repeat(9_000_000);
    for (const prefix of ['sk-', 'ghp_', 'github_pat_', 'Bearer ', 'eyJaaaaaaaa.aaaa.'])
      assert.match(new Redactor().text(`${prefix}${run} end`), /^(Bearer )?\[REDACTED:\w+\] end$/);
  });
});

describe('config files, fuzzed', () => {
  let file;
  before(() => (file = join(mkdtempSync(join(tmpdir(), 'crew-fuzz-')), 'crew.json')));
  after(() => rmSync(join(file, '..'), { recursive: true }));

  const ENCODE = fc
    .tuple(
      fc.constantFrom('', '\ufeff'),
      fc.constantFrom(
        (text) => Buffer.from(text),
        (text) => Buffer.from(text, 'utf16le'),
        (text) => Buffer.from(text, 'utf16le').swap16(),
      ),
    )
    .map(
      ([mark, encode]) =>
        (text) =>
          encode(mark + text),
    );
  const write = (contents) => {
    rmSync(file, { force: true });
    writeFileSync(file, contents);
  };
  const isClear = (error) => error instanceof CrewError && error.message.startsWith(file) && error.remedy !== '';

  it('keep their text and encoding through a round trip', () => {
    holds(300, ENCODE, fc.string({ unit: 'binary' }), (encode, rest) => {
      const bytes = encode(`{"${rest}`);
      assert.equal(decodeText(bytes), `{"${rest}`);
      assert.deepEqual(encodeLike(bytes, '{"é😀'), encode('{"é😀'));
    });
  });

  it('are read, or refused clearly and without their values', () => {
    const soup = textOf(['{', '}', '[', ']', ',', ':', '"', '"limits"', '\n', '//', '/*', '\\', '1', '\0', ':"Q7ZX2"']);
    const key = fc.constantFrom('limits', 'adapters', 'security', 'patterns', 'plugins', 'env', '__proto__', 'a', '');
    const shaped = fc
      .tuple(fc.array(key, { maxLength: 4 }), fc.oneof(fc.json({ maxDepth: 2 }), fc.constant('["(Q7ZX2"]')))
      .map(([keys, value]) => keys.reduce((inner, name) => `{"${name}":${inner}}`, value));
    holds(400, fc.oneof(soup, shaped, fc.uint8Array()), (contents) => {
      write(contents);
      let layer;
      try {
        requireUsable(file, (layer = readLayer(file)));
      } catch (error) {
        assert.ok(isClear(error) && !error.message.includes('Q7ZX2'), error);
        return;
      }
      assert.deepEqual(layer, JSON.parse(decodeText(readFileSync(file)).trim() || '{}'));
    });
  });

  it('are refused clearly however deep they nest', () => {
    for (const [open, close] of [
      ['[', ']'],
      ['{"a":', '}'],
    ]) {
      for (const closed of [0, 49_999, 50_000]) {
        write(`{"plugins":${open.repeat(50_000)}0${close.repeat(closed)}}`);
        assert.throws(() => readLayer(file), isClear);
      }
    }
  });

  it('change in the one value that is set, and keep their encoding', () => {
    const name = fc.constantFrom('a', 'b', 'é "x"', '0');
    const layer = fc.record(
      {
        $schema: fc.string(),
        adapters: fc.dictionary(name, fc.record({ model: fc.constant('m') }, { requiredKeys: [] })),
      },
      { requiredKeys: [] },
    );
    const style = fc.tuple(fc.constantFrom(0, 2, '\t'), fc.constantFrom('\n', '\r\n', '\r'));
    holds(
      150,
      layer,
      style,
      ENCODE,
      name,
      fc.string({ unit: 'binary' }),
      (before, [indent, eol], encode, key, model) => {
        write(encode(JSON.stringify(before, null, indent).replaceAll('\n', eol)));
        setInLayer(file, ['adapters', key, 'model'], model);
        const bytes = readFileSync(file);
        const expected = { ...before, adapters: { ...before.adapters, [key]: { model } } };
        assert.deepEqual(JSON.parse(decodeText(bytes)), structuredClone(expected));
        assert.deepEqual(bytes, encode(decodeText(bytes)));
      },
    );
  });

  it('are refused when one key would hide another', () => {
    const keys = fc.array(fc.constantFrom('a', 'b', 'c', '\\u0061'), { minLength: 1, maxLength: 4 });
    holds(50, keys, (names) => {
      write(`{"adapters":{\n${names.map((name) => `"${name}":{"model":"m"}`).join(',\n')}}}`);
      const read = names.map((name) => JSON.parse(`"${name}"`));
      const repeat = read.findIndex((name, index) => read.indexOf(name) < index);
      if (repeat === -1) assert.deepEqual(Object.keys(readLayer(file).adapters), read);
      else assert.throws(() => readLayer(file), new RegExp(`line ${repeat + 2} repeats a key`));
    });
  });
});
