import type { Machine, MachinePlugin, MachineRequest, ShellCommand } from '@crewd/protocol/plugin';

const PIECE = /'([^']*)'|"((?:[^"\\]|\\[^])*)"|\\([^])|([^\s'"\\]+)/g;
const WORD = new RegExp(`(?:${PIECE.source.replace('+)', ')')})+`, 'g');

/** Splits a line into words by a shell's quotes and backslashes. Nothing is expanded, so no part of it can run. */
function wordsOf(line: string): string[] {
  if (line.replace(WORD, '').trim() !== '') throw new Error('it has a quote that is not closed');
  const unquote = (_piece: string, single?: string, double?: string, escaped?: string, plain?: string): string =>
    single ?? double?.replace(/\\(["\\$`])/g, '$1') ?? escaped ?? plain!;
  return (line.match(WORD) ?? []).map((word) => word.replace(PIECE, unquote));
}

async function shell({ name, url }: MachineRequest): Promise<ShellCommand> {
  const words = wordsOf(url.replace(/^exec:(\/\/)?/, ''));
  if (words.length === 0) throw new Error('write it as exec:COMMAND, such as "exec:docker exec -i box"');
  return {
    argv: [...words, 'sh'],
    remedy: `With \`sh\` added at its end, the command must run a shell there, pass its input on, and make no terminal. It gets only the variables that machines.${name}.env lists, and a few basic ones.`,
  };
}

/** Reaches a machine through a command line that takes a program to run there. */
const exec: MachinePlugin = (): Machine => ({
  shell,
  rehearsal: { start: () => Promise.resolve({ url: 'exec:env', env: {} }) },
});

export default exec;
