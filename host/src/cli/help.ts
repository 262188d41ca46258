import type { Command } from '../core/commands/command.js';
import { table } from '../core/commands/output.js';
import type { CommandGroup } from './command-table.js';

const NAMING =
  'A run is named by any unambiguous start of its id, and a task by that of its own or of one of its runs.';

export function listing(commands: readonly Command[], columns: number = 0): string {
  return table(commands.map(({ usage, summary }) => [`  ${usage.padEnd(columns)}`, summary]));
}

export function overview(groups: readonly CommandGroup[]): string {
  const columns = Math.max(...groups.flatMap(({ commands }) => commands.map(({ usage }) => usage.length)));
  return [
    'Hand work to other coding agents.',
    'Usage: crewd <command> [flags]',
    ...groups.map(({ title, commands }) => `${title}:\n${listing(commands, columns)}`),
    `\`crewd <command> --help\` lists its flags, with examples.\n${NAMING}`,
  ].join('\n\n');
}

export function helpFor({ usage, summary, flags, examples }: Command): string {
  const flagRows = table(flags.map(([syntax, text]) => [`  ${syntax}`, text]));
  return [
    `Usage: crewd ${usage}`,
    `${summary}.`,
    ...(flags.length > 0 ? [`Flags:\n${flagRows}`] : []),
    `Examples:\n${examples.map((example) => `  ${example}`).join('\n')}`,
  ].join('\n\n');
}

/**
 * Replaces ADAPTER and DISPLAY with real plugin names, so that the examples can be pasted. The command table itself
 * names no plugin.
 */
export async function withPluginNames(help: string): Promise<string> {
  const placeholder = /\b(ADAPTER|DISPLAY)\b/g;
  if (!help.match(placeholder)) return help;
  const { plugins } = (await import('../core/plugins/catalog.js')).readCatalog([]);
  return help.replace(
    placeholder,
    (kind) => plugins.find(({ manifest }) => manifest.kind === kind.toLowerCase())?.manifest.name ?? kind,
  );
}
