import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { schemaOfCommand } from './surface/entries.js';
import { schemaBreaks } from './surface/schema-breaks.js';
import { breaksSince, currentSurface, readSnapshot, record, SNAPSHOT, unrecorded } from './surface/snapshot.js';
import { typeBreaks } from './surface/type-breaks.js';

describe('the public surface', () => {
  let now;
  before(() => (now = currentSurface()));

  it('has lost nothing, and is nowhere narrower', () => {
    assert.deepEqual(breaksSince(readSnapshot(SNAPSHOT), now), []);
  });

  it('is held to its real plugin types', () => {
    const types = now.types.replaceAll('freshId: string', 'freshId: string | null');
    assert.match(
      breaksSince(now, { ...now, types }).join('\n'),
      /^an old AcpPlugin no longer fits.*\nan old AdapterPlugin no longer fits.*\nan old BasePlugin no longer fits.*$/,
    );
  });

  it('is all in the snapshot', () => {
    const names = unrecorded(readSnapshot(SNAPSHOT), now);
    assert.ok(names.length === 0, `run \`npm run record:surface\` to record: ${names.join(', ')}`);
  });

  it('is recorded when it grows, and when it shrinks only if nothing is released', () => {
    const scratch = mkdtempSync(join(tmpdir(), 'crew-surface-'));
    const directory = join(scratch, 'surface');
    const { 'reads command run': _, ...entries } = now.entries;
    const smaller = { ...now, entries };
    try {
      record(directory, smaller);
      assert.deepEqual(unrecorded(readSnapshot(directory), now), ['reads command run']);
      assert.deepEqual(record(directory, now), { breaks: [], isRecorded: true });
      assert.deepEqual(record(directory, smaller), { breaks: ['reads command run is gone'], isRecorded: false });
      assert.deepEqual(readSnapshot(directory), now);
      record(directory, smaller, true);
      assert.deepEqual(readSnapshot(directory), smaller);
    } finally {
      rmSync(scratch, { recursive: true });
    }
  });
});

/** Each example is what changes, the old form, the new form, and the break that must be found, if any. */
function examples(rows, breaksOf) {
  for (const [index, [what, old, now, expected]] of rows.entries()) {
    it(`${expected ? 'refuses' : 'allows'} ${what}`, () => {
      const breaks = breaksOf(old, now, index);
      if (expected) assert.match(breaks.join('\n'), expected);
      else assert.deepEqual(breaks, []);
    });
  }
}

describe('the check of the surface', () => {
  const [text, integer, number] = ['string', 'integer', 'number'].map((type) => ({ type }));
  const object = (properties, required = [], more = {}) => ({ type: 'object', properties, required, ...more });
  const list = (items) => ({ type: 'array', items });
  const either = (...anyOf) => ({ anyOf });
  const nullable = (schema) => either(schema, { type: 'null' });
  const kind = (name, more = {}) => object({ kind: { const: name }, ...more }, ['kind', ...Object.keys(more)]);
  const under = (name) => (old, now) => schemaBreaks({ [name]: old }, { [name]: now });

  describe('in what Crew reads', () => {
    examples(
      [
        ['a new required key', object({}), object({ a: text }, ['a']), /\.a is newly required/],
        ['a lost key', list(object({ a: text })), list(object({})), /\[]\.a is gone/],
        ['a lost enum value', { enum: ['a', 'b'] }, { enum: ['a'] }, /no longer takes "b"/],
        ['an enum for any text', text, { enum: ['a'] }, /no longer takes string/],
        ['a lost null', nullable(text), text, /no longer takes null/],
        ['an integer for a number', number, integer, /no longer takes number/],
        ['a lost kind', either(kind('a'), kind('b')), kind('a'), /no longer takes object/],
        [
          'a new required key in one kind',
          either(kind('a'), kind('b')),
          either(kind('a'), kind('b', { c: text })),
          /\.c is newly/,
        ],
        ['a higher minimum', { ...integer, minimum: 0 }, { ...integer, minimum: 1 }, /tighter minimum/],
        ['a first maximum length', text, { ...text, maxLength: 9 }, /tighter maxLength/],
        ['a new pattern', text, { ...text, pattern: '^a' }, /another pattern/],
        ['a refusal of other keys', object({}), object({}, [], { additionalProperties: false }), /refuses other keys/],
        [
          'a narrower map',
          { patternProperties: { '.*': number } },
          { patternProperties: { '.*': integer } },
          /no longer takes/,
        ],
        ['a new optional key, and one made optional', object({ a: text }, ['a']), object({ a: text, b: text })],
        ['a new enum value, and null', { enum: ['a'] }, nullable({ enum: ['b', 'a'] })],
        ['any short text for an enum', { enum: ['a'] }, { ...text, maxLength: 9, pattern: '^a' }],
        ['a looser bound', { ...integer, maximum: 1 }, { ...number, maximum: 2 }],
      ],
      under('reads it'),
    );

    it('refuses a keyword that it does not understand', () => {
      assert.throws(() => under('reads it')(integer, { ...integer, multipleOf: 2 }), /keyword multipleOf/);
    });
  });

  describe('in what Crew writes', () => {
    examples(
      [
        ['a lost key', object({ a: text }), object({}), /\.a is gone/],
        ['a key no longer required', object({ a: text }, ['a']), object({ a: text }), /\.a is no longer required/],
        ['a changed type', list(integer), list(text), /\[] may now be string/],
        ['a number for an integer', integer, number, /may now be number/],
        ['a newly nullable type', object({ a: text }), object({ a: nullable(text) }), /\.a may now be null/],
        ['a renamed enum value', { enum: ['a', 'b'] }, { enum: ['a', 'c'] }, /no longer gives "b"/],
        ['another error code', { const: -32_001 }, { const: -32_002 }, /no longer gives -32001/],
        [
          'a new kind without a key that all had',
          kind('a', { id: text }),
          either(kind('a', { id: text }), kind('b')),
          /\.id is no/,
        ],
        ['a new key, and one made required', object({ a: text }), object({ a: text, b: text }, ['a', 'b'])],
        ['a new enum value', { enum: ['a'] }, { enum: ['a', 'b'] }],
        ['a new kind', kind('a'), either(kind('b'), kind('a'))],
        ['a value that is no longer null', nullable(text), text],
      ],
      under('writes it'),
    );
  });

  describe('in a command', () => {
    const command = (usage, ...flags) =>
      schemaOfCommand({ usage, flags: flags.map((flag) => (Array.isArray(flag) ? flag : [flag])) });
    examples(
      [
        ['a lost flag', command('go', '--far'), command('go'), /--far is gone/],
        [
          'a flag that now needs a value',
          command('go', '--far'),
          command('go', '--far <km>'),
          /--far no longer takes null/,
        ],
        [
          'a flag that now takes none',
          command('go', '--far <km>'),
          command('go', '--far'),
          /--far no longer takes string/,
        ],
        [
          'a lost choice',
          command('go', ['--by <way>', '', ['air', 'sea']]),
          command('go', ['--by <way>', '', ['air']]),
          /"sea"/,
        ],
        ['a lost argument', command('go [place]'), command('go'), /argument 1 is gone/],
        [
          'an argument that is now needed',
          command('go [place]'),
          command('go <place>'),
          /argument 1 is newly required/,
        ],
        ['a renamed argument, a new one and a new flag', command('go <place>'), command('go <town> [street]', '--far')],
      ],
      under('reads command go'),
    );
  });

  describe('in the plugin types', () => {
    const CONTRACT = `
export type Mode = 'a' | 'b';
export type Manifest = { name: string; alias?: string };
export type AdapterPlugin = (host: { quote: (word: string) => string }) => {
  launch: (request: { at: number; model?: string }) => Promise<{ via: 'keys' | 'bridge'; files?: string[] }>;
  exit?: () => void;
};`;
    const rows = [
      ['a type that is gone', "export type Mode = 'a' | 'b';", '', /Mode is gone/],
      ['a new required member', 'exit?:', 'exit:', /old AdapterPlugin no longer fits/],
      ['a lost optional member', 'exit?: () => void;', '', /lost a key.*exit/],
      ['a lost value in what a plugin gives', " | 'bridge'", '', /old AdapterPlugin no longer fits/],
      ['a lost optional key in what it gives', '; files?: string[]', '', /lost a key.*files/],
      ['a new required key in a manifest', 'alias?:', 'alias:', /old Manifest no longer fits/],
      ['a lost optional key in what it is given', '; model?: string', '', /lost a key.*model/],
      ['a newly nullable value in what it is given', 'at: number', 'at: number | null', /no longer fits/],
      ['a helper that takes less', 'word: string', "word: 'a'", /no longer fits/],
      ['a new optional member', 'exit?:', 'pause?: () => void; exit?:'],
      ['a new value in what a plugin gives', "'bridge'", "'bridge' | 'file'"],
      ['a new key in what it is given', 'at: number', 'at: number; home: string'],
      ['a new helper', 'quote:', 'digest: () => string; quote:'],
    ];
    let breaks;
    before(() => (breaks = typeBreaks(rows.map(([, from, to]) => [CONTRACT, CONTRACT.replace(from, to)]))));
    examples(rows, (_old, _now, index) => breaks[index]);
  });
});
