import type { CallReading, HostApi, ToolCall } from '@crewd/protocol/plugin';
import type { Call } from './messages.js';

/**
 * Reads a call by its kind, since each agent has tools of its own. A title is the agent's or its model's words, so it is
 * never taken for the command that a rule could admit.
 */
export function readCall(host: HostApi, { input: call }: ToolCall): CallReading | null {
  const { kind = 'use', name, title, note, input = {}, paths = [], diffs = [] } = call as Call;
  const isObject = typeof input === 'object' && input !== null && !Array.isArray(input);
  const fields = (isObject ? input : { input }) as Record<string, unknown>;
  const { command, description, timeout, workdir, cwd: given, ...rest } = fields;
  const cwd = workdir ?? given ?? paths[0];
  const areWords = [command, description ?? '', cwd ?? ''].every((each) => typeof each === 'string');
  if (kind === 'execute' && areWords) {
    const texts = { command, description, directory: cwd } as {
      command: string;
      description?: string;
      directory?: string;
    };
    return { ...texts, harmless: { timeout }, rest };
  }
  const files = [...new Set([...paths, ...diffs.map(({ path }) => path)])];
  const body = [note ?? [], diffs.map(({ oldText, newText }) => host.showChange(oldText, newText))].flat().join('\n');
  const targets = kind === 'execute' || files.length === 0 ? [title ?? name ?? ''] : files;
  return { verb: kind === 'other' ? 'use' : kind.slice(0, 40), targets, ...(body && { body }), rest: fields };
}
