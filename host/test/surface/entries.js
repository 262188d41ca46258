// The public surface as JSON Schemas. A name starts with `reads` for what Crew takes, or `writes` for what it gives.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ERROR_CODES, ERRORS } from '@crewd/protocol';
import leaderSchemas from '../../../protocol/generated/leader-schemas.cjs';
import { LEADER_TOOLS } from '../../../protocol/dist/leader/table.js';
import { COMMANDS, nameOf } from '../../dist/cli/command-table.js';
import { readWorkerToolTable } from '../../dist/features/worker-tools/tool-table.js';
import { CREWD, ROOT } from '../support/sandbox.js';

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v)]));

/** Wording promises nothing. A property may still be named `title`. */
function withoutWording({ title: _title, description: _description, ...schema }) {
  for (const key of ['properties', 'patternProperties']) schema[key] &&= mapValues(schema[key], withoutWording);
  schema.propertyNames &&= withoutWording(schema.propertyNames);
  schema.items &&= withoutWording(schema.items);
  schema.anyOf &&= schema.anyOf.map(withoutWording);
  return schema;
}

function directionsOf(name) {
  if (/\.result$|^event\.|^Envelope$/.test(name)) return ['writes'];
  // A conformance report is printed, and stored to be read again.
  return name.endsWith('Report') ? ['reads', 'writes'] : ['reads'];
}

/** Arguments are keys by their position, since their names mean nothing to a caller. */
export function schemaOfCommand({ usage, flags }) {
  const valueOf = (word, choices) => {
    const value = choices ? { enum: choices } : { type: 'string' };
    return word.includes('...') ? { anyOf: [value, { type: 'array', items: value }] } : value;
  };
  const args = (usage.match(/[<[][^>\]]*/g) ?? []).map((word, index) => [`argument ${index + 1}`, word]);
  const options = flags.flatMap(([syntax, , choices]) => {
    const [names, word] = syntax.split(/ (?=[<[])/);
    const value = word ? valueOf(word, choices) : { type: 'null' };
    return names.split(/, */).map((name) => [name, word?.[0] === '[' ? { anyOf: [{ type: 'null' }, value] } : value]);
  });
  const all = [...args.map(([key, word]) => [key, valueOf(word)]), ...options];
  return {
    type: 'object',
    required: args.filter(([, word]) => word[0] === '<').map(([key]) => key),
    properties: Object.fromEntries(all.toSorted(([a], [b]) => (a < b ? -1 : 1))),
  };
}

function* entries() {
  const { definitions } = JSON.parse(execFileSync(CREWD[0], [CREWD[1], 'schema'], { encoding: 'utf8' }));
  for (const [name, schema] of Object.entries(definitions)) {
    if (name !== 'ErrorCode') for (const direction of directionsOf(name)) yield [`${direction} schema ${name}`, schema];
  }
  for (const [reason, code] of Object.entries(ERROR_CODES)) yield [`writes error ${reason}`, { const: code }];
  for (const [code, [reason]] of Object.entries(ERRORS)) yield [`writes error code ${code}`, { const: reason }];
  for (const command of COMMANDS) yield [`reads command ${nameOf(command)}`, schemaOfCommand(command)];

  // A tool's result is its method's, so it must keep its method.
  for (const [tool, { ops }] of Object.entries(LEADER_TOOLS)) {
    yield [`reads leader ${tool}`, leaderSchemas[tool]];
    for (const [op, [method]] of Object.entries(ops)) yield [`writes leader ${tool} ${op}`, { const: method }];
  }
  for (const { name, method, inputSchema } of readWorkerToolTable()) {
    yield [`reads worker ${name}`, inputSchema];
    yield [`writes worker ${name}`, { const: method }];
  }

  const manifest = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  for (const key of ['bin', 'exports']) yield [`reads package ${key}`, { enum: Object.keys(manifest[key]) }];
}

/** Sorted by name, so that regrouping the source changes nothing. */
export function currentEntries() {
  const sorted = [...entries()].toSorted(([a], [b]) => (a < b ? -1 : 1));
  return JSON.parse(JSON.stringify(mapValues(Object.fromEntries(sorted), withoutWording)));
}
