// What Claude Code's tool calls do. A request for approval has the name and the input of its tool.
import type { CallReading, HostApi, ToolCall } from '@crewd/protocol/plugin';

/** The tools that have one subject: the verb for each, and the input that names the subject. */
const SUBJECTS = new Map([
  ['Read', ['read', 'file_path']],
  ['Glob', ['find', 'pattern']],
  ['Grep', ['search', 'pattern']],
  ['WebFetch', ['fetch', 'url']],
  ['WebSearch', ['search the web for', 'query']],
  ['NotebookEdit', ['edit', 'notebook_path']],
  ['Agent', ['start a subagent:', 'description']],
]);

function readCommand({
  command,
  description = '',
  timeout,
  run_in_background,
  ...rest
}: ToolCall['input']): CallReading | null {
  if (typeof command !== 'string' || typeof description !== 'string') return null;
  if (rest.dangerouslyDisableSandbox === false) delete rest.dangerouslyDisableSandbox;
  return { command, description, harmless: { timeout, run_in_background }, rest };
}

function readChange(
  host: HostApi,
  verb: string,
  [path, before, after]: unknown[],
  rest: ToolCall['input'],
): CallReading | null {
  if (typeof path !== 'string' || typeof before !== 'string' || typeof after !== 'string') return null;
  return { verb, targets: [path], body: host.showChange(before, after), rest };
}

export function readCall(host: HostApi, { name, input }: ToolCall): CallReading | null {
  if (name === 'Bash') return readCommand(input);
  if (name === 'Write') {
    const { file_path, content, ...rest } = input;
    return readChange(host, 'write', [file_path, '', content], rest);
  }
  if (name === 'Edit') {
    const { file_path, old_string, new_string, ...rest } = input;
    if (rest.replace_all === false) delete rest.replace_all;
    return readChange(host, 'edit', [file_path, old_string, new_string], rest);
  }
  const [verb, field = ''] = SUBJECTS.get(name) ?? [];
  const { [field]: target, ...rest } = input;
  return verb && typeof target === 'string' ? { verb, targets: [target], rest } : null;
}
