import { ERROR_CODES } from '../errors.js';
import { EVENT_PAYLOADS } from '../schemas/events.js';
import { METHODS } from '../schemas/methods/index.js';
import { WORKER_METHODS } from '../schemas/methods/worker.js';

function keysOf({ properties, required = [] }: { properties: object; required?: readonly string[] }): string {
  const keys = Object.keys(properties).map((key) => `\`${key}${required.includes(key) ? '' : '?'}\``);
  return keys.join(', ');
}

const TABLES: Record<string, string[][]> = {
  methods: [
    ['Method', 'Params', 'Does'],
    ...Object.entries(METHODS)
      .filter(([name]) => !(name in WORKER_METHODS))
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
  errors: [['Code', 'Reason'], ...Object.entries(ERROR_CODES).map(([reason, code]) => [String(code), `\`${reason}\``])],
};

/** Fills the marked places of the protocol page with tables made from the schemas. */
export function withReferenceTables(page: string): string {
  return page.replace(/<!-- (\w+) -->\n[^]*?<!-- end -->/g, (_match, name: string) => {
    const [header, ...rows] = TABLES[name]!;
    const lines = [header!, header!.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`);
    return `<!-- ${name} -->\n<!-- prettier-ignore -->\n${lines.join('\n')}\n\n<!-- end -->`;
  });
}
