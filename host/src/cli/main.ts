import { CrewError, messageOf, RpcError, systemCodeOf } from '@crewd/protocol';
import { cac } from 'cac';
import { remedyOf } from '../system/faults.js';
import { COMMANDS, nameOf } from './command-table.js';
import type { Command } from './command-table.js';
import { forward } from './forwarding.js';
import { Invocation, shieldValues } from './invocation.js';
import { print, printJson, table, tell } from './output.js';
import { containPlugins, exitOnceFlushed } from './plugin-containment.js';

let hasRunPlugins = false;

function overview(): string {
  const commands = table(COMMANDS.map(({ usage, summary }) => [`  ${usage}`, summary]));
  const hint =
    '`crewd <command> --help` lists its flags. A run is named by any unambiguous start of its id,\nand a task by that of its own id or of one of its runs.';
  return `Hand work to other coding agents.\n\nUsage: crewd <command> [flags]\n\n${commands}\n\n${hint}`;
}

function helpFor({ usage, summary, flags, examples = [] }: Command): string {
  const sections = [
    `Usage: crewd ${usage}`,
    `${summary}.`,
    table(flags.map(([syntax, text]) => [`  ${syntax}`, text])),
  ];
  if (examples.length > 0) sections.push(`Examples:\n${examples.map((example) => `  ${example}`).join('\n')}`);
  return sections.filter(Boolean).join('\n\n');
}

/** cac matches neither a command of two words nor the lack of a match, so it is given only the command found here. */
function parse(command: Command, args: string[]): Invocation {
  const name = nameOf(command);
  const cli = cac('crewd');
  const parser = cli.command(command.usage.replace(name, 'command'));
  for (const [syntax, description] of command.flags) parser.option(syntax, description);
  const parsed = cli.parse(['node', 'crewd', 'command', ...args], { run: false });
  const invocation = new Invocation(name, parsed.args, parsed.options);

  const known = command.flags.map(([syntax]) => syntax.split(' ')[0]);
  const unknown = args.map((arg) => arg.split('=')[0]!).find((arg) => arg.startsWith('-') && !known.includes(arg));
  if (unknown) throw invocation.misuse(`${name} has no flag ${unknown}; text that starts with "-" goes after "--"`);
  const bare = command.flags.find(([syntax]) => syntax.includes('<') && isGivenBare(args, syntax.split(' ')[0]!));
  if (bare) throw invocation.misuse(`${bare[0]} needs its value`);
  const missing = parser.args.find(({ required }, index) => required && index >= parsed.args.length);
  if (missing) throw invocation.misuse(`${name} needs <${missing.value}>`);
  if (parsed.args.length > parser.args.length) {
    throw invocation.misuse(`${name} got too many arguments; text with spaces goes in quotes`);
  }
  return invocation;
}

function isGivenBare(args: string[], flag: string): boolean {
  return args.some((arg, index) => arg === flag && (args[index + 1] ?? '-').startsWith('-'));
}

async function dispatch(words: string[]): Promise<number | void> {
  const [first] = words;
  if (first === undefined || first === '--help' || first === '-h') return print(overview());
  if (first === '--version' || first === '-V') return dispatch(['version']);
  if (first === 'help') return dispatch([...words.slice(1), '--help']);

  const command = COMMANDS.find((candidate) =>
    nameOf(candidate)
      .split(' ')
      .every((word, index) => word === words[index]),
  );
  if (!command) {
    const related = COMMANDS.map(nameOf).filter((name) => name.startsWith(`${first} `));
    const remedy = related.length > 0 ? `Use \`crewd ${related.join('`, `crewd ')}\`.` : 'See `crewd --help`.';
    throw new CrewError(`there is no command "${words.slice(0, related.length > 0 ? 2 : 1).join(' ')}"`, remedy);
  }
  const args = shieldValues(words.slice(nameOf(command).split(' ').length));
  if (args.includes('--help') || args.includes('-h')) return print(helpFor(command));
  const invocation = parse(command, args);
  hasRunPlugins = command.runsPlugins ?? false;
  if (hasRunPlugins) containPlugins();
  try {
    return await (
      await command.load()
    )(invocation);
  } catch (error) {
    if (error instanceof RpcError && (invocation.has('--json') || first === 'rpc' || first === 'conformance')) {
      printJson({ error: { code: error.code, message: error.message, data: error.data } });
    }
    throw error;
  }
}

// A reader that has seen enough, such as `head`, must not keep a run from being finished.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (systemCodeOf(error) !== 'EPIPE') process.exitCode = 1;
  });
}

try {
  const words = process.argv.slice(2);
  if (!(await forward(words))) process.exitCode = (await dispatch(words)) ?? 0;
} catch (error) {
  tell(`crewd: ${messageOf(error)}`, 'red');
  tell(remedyOf(error) ?? `This is unexpected; please report it.\n${(error as Error).stack}`);
  process.exitCode = 1;
}
if (hasRunPlugins) await exitOnceFlushed();
