// What Codex's tool calls and requests do, as its hook, its app-server and its rollout give them.
import type { CallReading, HostApi, ToolCall } from '@crewd/protocol/plugin';

/** A piece of a word as Codex quotes it: bare, in single quotes, or in double quotes with escapes. */
const PIECE = /([\w@%+=:,./-])|'([^']*)'|"((?:[^"\\$`]|\\["\\$`])*)"/g;
/** The model can name the shell, so only one that the system has installed is left out of a command. */
const SYSTEM_SHELL = /^(?:\/usr|\/usr\/local|\/opt\/homebrew)?\/bin\/(?:ba|da|z)?sh -l?c ([^]+)$/;
const FILE_LINES = /^\*\*\* \w+ File: (.+)$/gm;

interface Change {
  path: string;
  kind?: { type?: string; move_path?: string | null };
  diff: string;
}

/** The app-server gives `npm test` as `/bin/bash -lc 'npm test'`. */
function withoutShell(command: string): string {
  const [, word] = SYSTEM_SHELL.exec(command) ?? [];
  if (word === undefined || word.replace(PIECE, '') !== '') return command;
  return word.replace(
    PIECE,
    (_piece, bare?: string, single?: string, double?: string) => bare ?? single ?? double!.replace(/\\(.)/g, '$1'),
  );
}

function readCommand({ command, description = '', ...rest }: ToolCall['input']): CallReading | null {
  if (typeof command !== 'string' || typeof description !== 'string') return null;
  // The hook has no other sign that a request is for the network.
  if (description.startsWith('network-access'))
    return { command: withoutShell(command), rest: { ...rest, description } };
  return { command: withoutShell(command), description, rest };
}

function readChanges(host: HostApi, changes: Change[], rest: ToolCall['input']): CallReading {
  const parts = changes.map(({ path, kind: { type = 'update', move_path: to } = {}, diff }) => {
    const lines = type === 'add' ? host.showChange('', diff) : type === 'delete' ? host.showChange(diff, '') : diff;
    return `${type} ${JSON.stringify(path)}${to ? `, moved to ${JSON.stringify(to)}` : ''}\n${lines}`;
  });
  return { verb: 'edit', targets: changes.map(({ path }) => path), body: parts.join('\n'), rest };
}

function readPatch(host: HostApi, { text, input }: ToolCall): CallReading | null {
  if (text.startsWith('[')) return readChanges(host, JSON.parse(text) as Change[], {});
  const { changes, ...others } = input;
  if (Array.isArray(changes)) return readChanges(host, changes as Change[], others);
  const { command: body = text, ...rest } = input;
  if (typeof body !== 'string' || !body.startsWith('*** Begin Patch')) return null;
  return { verb: 'edit', targets: Array.from(body.matchAll(FILE_LINES), ([, path]) => path!), body, rest };
}

export function readCall(host: HostApi, call: ToolCall): CallReading | null {
  const { name, text, input } = call;
  if (name === 'Bash') return readCommand(input);
  if (name === 'apply_patch') return readPatch(host, call);
  if (name !== 'exec_command' || text === '') return null;
  const { cmd = withoutShell(text), ...rest } = input;
  return typeof cmd === 'string' ? { command: cmd, rest } : null;
}
