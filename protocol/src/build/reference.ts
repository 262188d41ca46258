import { DEFAULT_ADAPTER_CONFIG, DEFAULT_CONFIG } from '../config-defaults.js';
import { ERROR_CODES, ERRORS } from '../errors.js';
import { LEADER_TOOLS } from '../leader/table.js';
import { ConfigLayer } from '../schemas/config.js';
import { EVENT_PAYLOADS } from '../schemas/events.js';
import { METHODS } from '../schemas/methods/index.js';
import { WORKER_METHODS } from '../schemas/methods/worker.js';
import { LINK_METHODS } from '../schemas/methods/link.js';

function keysOf({ properties, required = [] }: { properties: object; required?: readonly string[] }): string {
  const keys = Object.keys(properties).map((key) => `\`${key}${required.includes(key) ? '' : '?'}\``);
  return keys.join(', ');
}

interface ConfigSchema {
  description?: string;
  properties?: Record<string, ConfigSchema>;
  patternProperties?: Record<string, ConfigSchema>;
}

function configRows(
  { description, properties = {}, patternProperties }: ConfigSchema,
  path: string[],
  fallback: unknown,
): string[][] {
  if (description !== undefined) return [[`\`${path.join('.')}\``, `\`${JSON.stringify(fallback)}\``, description]];
  if (patternProperties)
    return configRows(Object.values(patternProperties)[0]!, [...path, 'NAME'], DEFAULT_ADAPTER_CONFIG);
  return Object.entries(properties).flatMap(([key, schema]) =>
    configRows(schema, [...path, key], Reflect.get(fallback as object, key)),
  );
}

const TABLES: Record<string, string[][]> = {
  config: [['Key', 'Default', 'Meaning'], ...configRows(ConfigLayer as ConfigSchema, [], DEFAULT_CONFIG)],
  leaderTools: [
    ['Tool', 'Ops, and the methods that they call'],
    ...Object.entries(LEADER_TOOLS).map(([name, { ops }]) => {
      const all = Object.entries(ops);
      const listed = all.map(([op, [method]]) => (all.length > 1 ? `\`${op}\` (${method})` : `No op (${method})`));
      return [`\`${name}\``, listed.join(', ') || 'No op'];
    }),
  ],
  link: [
    ['Method', 'What it does'],
    ...Object.entries(LINK_METHODS).map(([name, { summary }]) => [`\`${name}\``, summary]),
  ],
  methods: [
    ['Method', 'Params', 'Does'],
    ...Object.entries(METHODS)
      .filter(([name]) => !(name in WORKER_METHODS) && !name.startsWith('link/'))
      .map(([name, { params, summary }]) => [`\`${name}\``, keysOf(params), summary]),
  ],
  workerMethods: [
    ['Method', 'Tool', 'Params', 'What its model is told'],
    ...Object.entries(WORKER_METHODS).map(([name, { tool, params, summary }]) => [
      `\`${name}\``,
      `\`${tool}\``,
      keysOf(params),
      summary,
    ]),
  ],
  events: [
    ['Type', 'Payload'],
    ...Object.entries(EVENT_PAYLOADS).map(([type, payload]) => [`\`${type}\``, keysOf(payload)]),
  ],
  errors: [
    ['`data.code`', 'Meaning', '`data.reason`', '`code`'],
    ...Object.entries(ERRORS).map(([code, [reason, meaning]]) => [
      `\`${code}\``,
      meaning,
      `\`${reason}\``,
      String(ERROR_CODES[reason]),
    ]),
  ],
};

/** Fills the marked places of a page of the manual with tables made from the schemas. */
export function withReferenceTables(page: string): string {
  return page.replace(/<!-- (\w+) -->\n[^]*?<!-- end -->/g, (_match, name: string) => {
    const [header, ...rows] = TABLES[name]!;
    const lines = [header!, header!.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
    return `<!-- ${name} -->\n<!-- prettier-ignore -->\n${lines.join('\n')}\n\n<!-- end -->`;
  });
}
