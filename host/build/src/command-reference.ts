// Writes the manual's list of commands from the CLI's own command table.
import { readFileSync, writeFileSync } from 'node:fs';
import { GROUPS } from '../../dist/cli/command-table.js';
import { JSON_OUTPUT, REPOSITORY_FLAGS } from '../../dist/core/commands/command.js';
import type { Command, Flag } from '../../dist/core/commands/command.js';

const PAGE = new URL('../../../docs/commands.md', import.meta.url);
const COMMON: Flag[] = [JSON_OUTPUT, ...REPOSITORY_FLAGS];

/** Escapes `<`, because Markdown reads a word in angle brackets as HTML. */
const prose = (text: string): string => text.replaceAll('<', '\\<');
const itemOf = ([syntax, description]: Flag): string => `- \`${syntax}\`: ${prose(description)}`;

function entryOf({ usage, summary, flags }: Command): string {
  const own = flags.filter((flag) => !COMMON.includes(flag)).map((flag) => `  ${itemOf(flag)}`);
  return [`- **\`crewd ${usage}\`**: ${prose(summary)}`, ...own].join('\n');
}

const page = [
  '# Commands',
  '<!-- The build writes this page from the command table. -->',
  '[The command line](cli.md) says how they behave, and `--help` gives examples. Most also take these flags:',
  COMMON.map(itemOf).join('\n'),
  ...GROUPS.flatMap(({ title, commands }) => [`## ${title}`, commands.map(entryOf).join('\n')]),
].join('\n\n');
if (readFileSync(PAGE, 'utf8') !== `${page}\n`) writeFileSync(PAGE, `${page}\n`);
