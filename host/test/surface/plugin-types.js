// The plugin contract's types as one file that imports nothing, so that a snapshot means the same for ever.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../support/sandbox.js';
import { compile } from './compiler.js';

const CONTRACT = join(ROOT, 'protocol/dist/plugin/index.js');

// It also turns methods into properties, whose parameters the compiler compares in one direction only.
// Keys and literals are renamed to themselves, or the compiler would print the names that the source has for types.
const SPELLED_OUT = `
  type SpelledOut<T> = [T] extends [string]
    ? string extends T ? T : keyof { [Key in T & string as \`\${Key}\`]: 0 } & string
    : Each<T>;
  type Each<T> = T extends RegExp ? T
    : T extends Promise<infer Value> ? Promise<SpelledOut<Value>>
    : T extends (...args: infer Args) => infer Result ? (...args: { [Key in keyof Args]: SpelledOut<Args[Key]> }) => SpelledOut<Result>
    : T extends unknown[] ? { [Key in keyof T]: SpelledOut<T[Key]> }
    : T extends object ? { [Key in keyof T as \`\${Key & string}\`]: SpelledOut<T[Key]> }
    : T;
  declare function spellOut<T>(): SpelledOut<T>;`;

/** A generic type is given a marker, which shows where its parameter goes. */
function exportsOf(module) {
  const text = readFileSync(module.replace(/js$/, 'd.ts'), 'utf8');
  const matches = (pattern) => [...text.matchAll(pattern)];
  return [
    ...matches(/^export (?:type|interface) (\w+)(<)?/gm).map(([, name, open]) => [name, open ? "<'State'>" : '']),
    ...matches(/^export (?:type )?{([^}]+)}/gm).flatMap(([, list]) =>
      list.match(/\w+(?=\s*(,|$))/g).map((name) => [name, '']),
    ),
    ...matches(/^export (?:type )?\* from '(.*)'/gm).flatMap(([, path]) => exportsOf(join(dirname(module), path))),
  ];
}

export function currentPluginTypes() {
  const lines = exportsOf(CONTRACT)
    .toSorted(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, parameter]) => `export const ${name} = spellOut<Contract.${name}${parameter}>();`);
  const source = [`import type * as Contract from ${JSON.stringify(CONTRACT)};`, SPELLED_OUT, ...lines].join('\n');
  const declarations = compile({ 'contract.mts': source }, 'contract.mts').declarations.replace(/^import .*\n/, '');
  const left = declarations.match(/.*(\bany\b|\bimport\b|SpelledOut|Each<|Contract\.).*/g);
  assert.equal(left, null, `the compiler did not spell out:\n${left?.join('\n')}`);
  return declarations.replaceAll(/^export declare const (\w+):/gm, 'export type $1 =');
}
