// Generates the validators, JSON Schemas and manual tables, so that no process has to load TypeBox or compile a
// validator at start.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import type { Options } from 'ajv';
import standalone from 'ajv/dist/standalone/index.js';
import { ERROR_CODES } from '../errors.js';
import { FORWARDED_METHODS, RELAYED_EVENTS } from '../link.js';
import { ConfigLayer } from '../schemas/config.js';
import { Envelope, EVENT_PAYLOADS } from '../schemas/events.js';
import { INPUTS } from '../schemas/inputs.js';
import { METHODS } from '../schemas/methods/index.js';
import { WORKER_METHODS } from '../schemas/methods/worker.js';
import { PROTOCOL_VERSION } from '../vocabulary.js';
import { leaderSchemas } from './leader-schemas.js';
import { withReferenceTables } from './reference.js';

const DRAFT = 'http://json-schema.org/draft-07/schema#';

function write(path: string, content: string): void {
  const file = new URL(`../../${path}`, import.meta.url);
  if (!existsSync(file) || readFileSync(file, 'utf8') !== content) writeFileSync(file, content);
}

function pretty(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}

function writeValidators(path: string, schemas: Record<string, object>, options: Options = {}): void {
  const ajv = new Ajv({ code: { source: true }, verbose: true, ...options });
  const schemaIds = Object.fromEntries(Object.keys(schemas).map((name, index) => [name, `schema${index}`]));
  for (const [name, schema] of Object.entries(schemas)) ajv.addSchema(schema, schemaIds[name]);
  // CommonJS, because ajv's output may call require() even when asked for a module.
  write(path, standalone.default(ajv, schemaIds));
}

const methods = Object.entries(METHODS);
const checked = { ...INPUTS, ...Object.fromEntries(methods.map(([name, { params }]) => [name, params])) };
writeValidators('generated/validators.cjs', checked);
// What another machine sends is input too. These are apart, since most daemons never load them.
const isOverLink = (name: string): boolean =>
  name.startsWith('link/') || FORWARDED_METHODS.some((each) => each === name);
writeValidators(
  'generated/link-validators.cjs',
  {
    ...Object.fromEntries(methods.flatMap(([name, { result }]) => (isOverLink(name) ? [[name, result]] : []))),
    ...Object.fromEntries(RELAYED_EVENTS.map((type) => [type, EVENT_PAYLOADS[type]])),
  },
  { removeAdditional: 'all' },
);

const definitionName = (method: string, part: string): string => `${method.replaceAll('/', '.')}.${part}`;
write(
  'generated/crew.schema.json',
  pretty({
    $schema: DRAFT,
    title: `Crew protocol ${PROTOCOL_VERSION.major}.${PROTOCOL_VERSION.minor}`,
    description: 'Definitions are named <method>.params, <method>.result and event.<type>, with "." for "/".',
    definitions: {
      ...Object.fromEntries(
        methods.flatMap(([name, { summary, params, result }]) => [
          [definitionName(name, 'params'), { title: name, description: summary, ...params }],
          [definitionName(name, 'result'), result],
        ]),
      ),
      Envelope,
      ...Object.fromEntries(Object.entries(EVENT_PAYLOADS).map(([type, payload]) => [`event.${type}`, payload])),
      ErrorCode: { anyOf: Object.entries(ERROR_CODES).map(([title, code]) => ({ title, const: code })) },
      ...INPUTS,
    },
  }),
);
write('crew-config.schema.json', pretty({ $schema: DRAFT, title: 'crew.json', ...ConfigLayer }));
write('crew-plan.schema.json', pretty({ $schema: DRAFT, title: 'A plan of Crew', ...INPUTS.PlanFile }));
write(
  'generated/worker-tools.json',
  pretty(
    Object.entries(WORKER_METHODS).map(([method, { tool, summary, params }]) => ({
      method,
      name: tool,
      description: summary,
      inputSchema: params,
    })),
  ),
);
write('generated/leader-schemas.cjs', `module.exports = ${pretty(leaderSchemas())}`);

for (const page of ['protocol', 'configuration', 'leading'].map((name) => `../docs/${name}.md`)) {
  write(page, withReferenceTables(readFileSync(new URL(`../../${page}`, import.meta.url), 'utf8')));
}
