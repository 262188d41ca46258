// What omp's tool calls do. A request for approval has the name and the input of its tool.
import type { CallReading, HostApi, ToolCall } from '@crewd/protocol/plugin';

/** The tools that have one subject: the verb for each, and the input that names the subject. */
const SUBJECTS = new Map([
  ['read', ['read', 'path']],
  ['glob', ['find', 'path']],
  ['grep', ['search', 'pattern']],
  ['web_search', ['search the web for', 'query']],
]);
/** The lines of an edit's text that name a file: `[path#TAG]`, or a patch's `*** Update File: path`. */
const FILE_LINES = /^(?:\[(.+)#\w+\]|\*\*\* \w+ File: (.+))$/gm;

function readCommand({ command, timeout, pty, ...rest }: ToolCall['input']): CallReading | null {
  if (typeof command !== 'string') return null;
  if (JSON.stringify(rest.env) === '{}') delete rest.env;
  const { cwd, ...others } = rest;
  const harmless = { timeout, pty };
  // omp gives other paths a meaning of its own, such as a home directory or a URL.
  const isPlain = typeof cwd === 'string' && /^[\w./][\w./ -]*$/.test(cwd);
  return isPlain ? { command, directory: cwd, harmless, rest: others } : { command, harmless, rest };
}

export function readCall(host: HostApi, { name, input }: ToolCall): CallReading | null {
  if (name === 'bash') return readCommand(input);
  if (name === 'write') {
    const { path, content, ...rest } = input;
    if (typeof path !== 'string' || typeof content !== 'string') return null;
    return { verb: 'write', targets: [path], body: host.showChange('', content), rest };
  }
  if (name === 'edit' && typeof input.input === 'string') {
    const { input: body, ...rest } = input;
    const targets = Array.from(body.matchAll(FILE_LINES), ([, tagged, patched]) => tagged ?? patched!);
    return { verb: 'edit', targets: [...new Set(targets)], body, rest };
  }
  const [verb, field = ''] = name === 'edit' ? ['edit', 'path'] : (SUBJECTS.get(name) ?? []);
  const { [field]: target, ...rest } = input;
  return verb && typeof target === 'string' ? { verb, targets: [target], rest } : null;
}
