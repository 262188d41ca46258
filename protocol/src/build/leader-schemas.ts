import { LEADER_TOOLS, WITHHELD_PARAMS } from '../leader/table.js';
import type { LeaderToolSpec } from '../leader/table.js';
import { METHODS } from '../schemas/methods/index.js';

/**
 * The keywords to omit from tool schemas. The daemon checks them anyway, they cost a model tokens, and some providers
 * refuse them.
 */
const LEFT_OUT = new Set(['pattern', 'title', 'minLength', 'maxLength', 'maximum', 'maxItems', 'patternProperties']);

interface Property {
  enum?: string[];
  anyOf?: Property[];
}

function simplified(schema: unknown): Property {
  const json = JSON.stringify(schema, (key, value: Property) => {
    // A property may itself be named `title`.
    if (LEFT_OUT.has(key) && (key !== 'title' || typeof value === 'string')) return undefined;
    // Reduces a nullable value to its first branch, because omitting the value means the same as null.
    return value?.anyOf ? value.anyOf[0] : value?.enum ? { type: 'string', ...value } : value;
  });
  return JSON.parse(json) as Property;
}

/** Builds one flat object schema for all of a tool's ops, because not every provider accepts a union. */
function schemaOf({ ops }: LeaderToolSpec): object {
  const properties: Record<string, Property> = {};
  const usage: string[] = [];
  let required: readonly string[] = [];
  for (const [op, [method]] of Object.entries(ops)) {
    const params: { properties: object; required?: readonly string[] } = METHODS[method].params;
    const own = Object.entries(params.properties).filter(([key]) => !WITHHELD_PARAMS.includes(key));
    for (const [key, schema] of own) {
      const property = simplified(schema);
      const values = property.enum && [...new Set([...(properties[key]?.enum ?? []), ...property.enum])];
      properties[key] = { ...property, ...(values && { enum: values }) };
    }
    required = params.required ?? [];
    usage.push(`${op}(${own.map(([key]) => (required.includes(key) ? key : `${key}?`)).join(', ')})`);
  }
  if (usage.length <= 1) return { type: 'object', properties, required };
  const op = { type: 'string', enum: Object.keys(ops), description: usage.join('; ') };
  return { type: 'object', properties: { op, ...properties }, required: ['op'] };
}

export function leaderSchemas(): Record<string, object> {
  return Object.fromEntries(Object.entries(LEADER_TOOLS).map(([name, spec]) => [name, schemaOf(spec)]));
}
