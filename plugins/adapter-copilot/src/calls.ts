// What Copilot's tool calls and requests do. A request is named by its kind, and has fields of its own.
import type { CallReading, ToolCall } from '@crewd/protocol/plugin';

/** The tools and the kinds of request that have one subject: the verb for each, and the field that names the subject. */
const SUBJECTS = new Map([
  ['view', ['read', 'path']],
  ['create', ['write', 'path']],
  ['edit', ['edit', 'path']],
  ['glob', ['find', 'pattern']],
  ['grep', ['search', 'pattern']],
  ['web_fetch', ['fetch', 'url']],
  ['task', ['start a subagent:', 'description']],
  ['read', ['read', 'path']],
  ['write', ['edit', 'fileName']],
  ['url', ['fetch', 'url']],
]);

export function readCall({ name, text, input }: ToolCall): CallReading | null {
  const { intention: description = '', ...fields } = input;
  if (typeof description !== 'string') return null;
  if (name === 'bash' || name === 'shell') {
    const { [name === 'bash' ? 'command' : 'fullCommandText']: command, ...rest } = fields;
    return typeof command === 'string' ? { command, description, rest } : null;
  }
  if (name === 'apply_patch') {
    const targets = Array.from(text.matchAll(/\*\*\* \w+ File: ([^\\\n]+)/g), ([, path]) => path!);
    return { verb: 'edit', targets, body: text };
  }
  const [verb, field = ''] = SUBJECTS.get(name) ?? [];
  const { [field]: target, diff: body = '', ...rest } = fields;
  if (!verb || typeof target !== 'string' || typeof body !== 'string') return null;
  if (JSON.stringify(rest.paths) === JSON.stringify([target])) delete rest.paths;
  return { verb, targets: [target], body, description, rest };
}
