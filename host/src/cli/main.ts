import { Console } from 'node:console';
import { inspect } from 'node:util';
import { messageOf, RpcError, systemCodeOf } from '@crewd/protocol';
import { shieldValues } from '../core/commands/invocation.js';
import { hanging, print, printJson, tell } from '../core/commands/output.js';
import { isSuccessor } from '../daemon/handover.js';
import { forward } from '../features/releases/commands.js';
import { remedyOf } from '../system/remedies.js';
import { COMMANDS, GROUPS, nameOf } from './command-table.js';
import { helpFor, listing, overview, withPluginNames } from './help.js';
import { findCommand, parse, unknownCommand } from './parsing.js';

/** Sends plugins' console output to stderr, and keeps their unhandled errors from ending the command. */
function containPlugins(): void {
  globalThis.console = new Console(process.stderr);
  // Prints the whole stack, which identifies the plugin.
  const report = (error: unknown): void =>
    tell(`crewd: a plugin left an error unhandled: ${hanging(inspect(error), 2)}`, 'yellow');
  process.on('unhandledRejection', report).on('uncaughtException', report);
}

/** Flushes the output and exits, because a plugin's timer or socket would keep the process alive. */
async function exitOnceFlushed(): Promise<never> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}

const HELP_FLAGS = ['--help', '-h'];

let hasRunPlugins = false;

async function dispatch(words: string[]): Promise<number | void> {
  const [first] = words;
  if (first === undefined || HELP_FLAGS.includes(first)) return print(overview(GROUPS));
  if (first === '--version' || first === '-V') return dispatch(['version']);
  if (first === 'help') return dispatch([...words.slice(1), '--help']);

  const command = findCommand(COMMANDS, words);
  if (!command) {
    const family = COMMANDS.filter((each) => nameOf(each).startsWith(`${first} `));
    if (family.length > 0 && HELP_FLAGS.includes(words[1] ?? ''))
      return print(`Usage: crewd <command> [flags]\n\n${listing(family)}`);
    throw unknownCommand(COMMANDS, words);
  }
  const args = shieldValues(words.slice(nameOf(command).split(' ').length));
  if (HELP_FLAGS.some((flag) => args.includes(flag))) return print(await withPluginNames(helpFor(command)));
  const invocation = parse(command, args);
  hasRunPlugins = command.runsPlugins ?? false;
  if (hasRunPlugins) containPlugins();
  try {
    const action = await command.load();
    return await action(invocation, COMMANDS);
  } catch (error) {
    if (error instanceof RpcError && (invocation.has('--json') || first === 'rpc' || first === 'conformance')) {
      printJson({ error: { code: error.code, message: error.message, data: error.data } });
    }
    throw error;
  }
}

// Ignores EPIPE, so that a reader that quits early, such as `head`, does not keep a run from being finished.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error) => {
    if (systemCodeOf(error) !== 'EPIPE') process.exitCode = 1;
  });
}

try {
  const words = process.argv.slice(2);
  if (!(await forward(words, isSuccessor()))) process.exitCode = (await dispatch(words)) ?? 0;
} catch (error) {
  tell(`crewd: ${messageOf(error)}`, 'red');
  tell(remedyOf(error) ?? `This is unexpected; please report it.\n${(error as Error).stack}`);
  process.exitCode = 1;
}
if (hasRunPlugins) await exitOnceFlushed();
