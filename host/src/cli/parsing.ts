import { CrewError } from '@crewd/protocol';
import { cac } from 'cac';
import { flagNamesOf, nameOf } from '../core/commands/command.js';
import type { Command } from '../core/commands/command.js';
import { Invocation } from '../core/commands/invocation.js';
import type { Host } from '../core/commands/invocation.js';
import { projectPath } from '../features/projects/commands.js';
import { nearest } from '../system/spelling.js';

const TEXT_ARGUMENTS = ['prompt', 'text', 'json', 'command'];

/** Maps other tools' command names to Crew's, for suggestions. */
const SYNONYMS = new Map(
  Object.entries({ ls: 'runs', list: 'runs', ps: 'runs', logs: 'log', kill: 'cancel', upgrade: 'update' }),
);

/** Gives commands access to the daemon's code, which is imported only when a command asks for it. */
export const HOST: Host = {
  projectPath,
  features: async () => (await import('../daemon/features.js')).ALL_FEATURES,
  composeOffline: async (paths) =>
    (await import('../daemon/composition.js')).compose({ paths, features: await HOST.features() }),
};

export function findCommand(commands: readonly Command[], words: string[]): Command | undefined {
  return commands.find((command) =>
    nameOf(command)
      .split(' ')
      .every((word, index) => word === words[index]),
  );
}

export function unknownCommand(commands: readonly Command[], [first = '', second]: string[]): CrewError {
  if (first.startsWith('-'))
    return new CrewError(`${first} comes before any command`, 'Flags follow the command. See `crewd --help`.', {
      code: 'bad_usage',
    });
  const names = commands.map(nameOf);
  const firstWords = names.map((name) => name.split(' ')[0]!);
  const head = firstWords.includes(first) ? first : (SYNONYMS.get(first) ?? nearest(first, firstWords));
  const family = names.filter((name) => name.startsWith(`${head} `));
  const choices = `Use \`crewd ${family.join('`, `crewd ')}\`.`;
  if (head === first && (second ?? '-').startsWith('-'))
    return new CrewError(`${first} needs a second word`, choices, { code: 'bad_usage' });

  const isPair = family.length > 0 && second !== undefined;
  const suggestion = family.length === 0 ? head : isPair ? nearest(`${head} ${second}`, family) : undefined;
  const otherwise = family.length > 0 ? choices : 'See `crewd --help`.';
  return new CrewError(
    `there is no command "${isPair ? `${first} ${second}` : first}"`,
    suggestion === undefined ? otherwise : `Did you mean \`crewd ${suggestion}\`?`,
    { code: 'bad_usage' },
  );
}

function isGivenBare(args: string[], flag: string): boolean {
  return args.some((arg, index) => arg === flag && (args[index + 1] ?? '-').startsWith('-'));
}

/**
 * Parses the arguments of a command that has already been found. cac is given only that command, because it cannot
 * match a two-word command or report that nothing matched.
 */
export function parse(command: Command, args: string[]): Invocation {
  const name = nameOf(command);
  const cli = cac('crewd');
  const parser = cli.command(command.usage.replace(name, 'command'));
  for (const [syntax, description] of command.flags) parser.option(syntax, description);
  // Puts the flags that take no value last. cac would give one with a hyphen in its name the argument after it.
  const switches = command.flags.flatMap((flag) => (flag[0].includes('<') ? [] : flagNamesOf(flag)));
  const ordered = args.toSorted((a, b) => Number(switches.includes(a)) - Number(switches.includes(b)));
  const parsed = cli.parse(['node', 'crewd', 'command', ...ordered], { run: false });
  const invocation = new Invocation(name, parsed.args, parsed.options, HOST);

  const takesText = parser.args.some(({ value }) => TEXT_ARGUMENTS.includes(value));
  const known = command.flags.flatMap(flagNamesOf);
  const unknown = args.map((arg) => arg.split('=')[0]!).find((arg) => arg.startsWith('-') && !known.includes(arg));
  if (unknown) {
    const suggestion =
      nearest(unknown, known) ?? known.find((flag) => flag.endsWith('-file') && unknown.endsWith('-file'));
    const otherwise = takesText ? '; text that starts with "-" goes after "--"' : '';
    throw invocation.misuse(
      `${name} has no flag ${unknown}${suggestion ? `; did you mean ${suggestion}?` : otherwise}`,
    );
  }
  const bare = command.flags.find(
    (flag) => flag[0].includes('<') && flagNamesOf(flag).some((each) => isGivenBare(args, each)),
  );
  if (bare) throw invocation.misuse(`${bare[0]} needs its value`);
  const missing = parser.args.find(({ required }, index) => required && index >= parsed.args.length);
  if (missing) throw invocation.misuse(`${name} needs <${missing.value}>`);
  if (parsed.args.length > parser.args.length && !parser.args.at(-1)?.variadic) {
    throw invocation.misuse(`${name} got too many arguments${takesText ? '; text with spaces goes in quotes' : ''}`);
  }
  return invocation;
}
