import { Console } from 'node:console';
import { inspect } from 'node:util';
import { messageOf, RpcError, systemCodeOf } from '@crewd/protocol';
import { shieldValues } from '../core/commands/invocation.js';
import { errorJson, hanging, output, print, printJson, tell } from '../core/commands/output.js';
import { isSuccessor } from '../daemon/handover.js';
import { forward } from '../features/releases/commands.js';
import { remedyOf } from '../system/remedies.js';
import { COMMANDS, GROUPS, nameOf } from './command-table.js';
import { helpFor, listing, overview, withPluginNames } from './help.js';
import { findCommand, parse, unknownCommand } from './parsing.js';
import { EXIT_TIMED_OUT } from './time-limit.js';

/** Sends plugins' console output to stderr, and keeps their unhandled errors from ending the command. */
function containPlugins(): void {
  globalThis.console = new Console(process.stderr);
  // Prints the whole stack, which identifies the plugin.
  const report = (error: unknown): void =>
    tell(`crewd: a plugin left an error unhandled: ${hanging(inspect(error), 2)}`, 'yellow');
  process.on('unhandledRejection', report).on('uncaughtException', report);
}

/** Flushes the output and exits, because a plugin's timer, or a call that has timed out, would keep the process alive. */
async function exitOnceFlushed(): Promise<never> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}

const HELP_FLAGS = ['--help', '-h'];
/** What a shell reports for a program that SIGPIPE ended. */
const EXIT_OUTPUT_CLOSED = 141;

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
  const action = await command.load();
  return action(invocation, COMMANDS);
}

/** Whether a failure is to be printed as JSON too. It is read from the words, since they may not parse. */
function wantsJson(words: string[], error: unknown): boolean {
  const flags = words.includes('--') ? words.slice(0, words.indexOf('--')) : words;
  return flags.includes('--json') || (error instanceof RpcError && ['rpc', 'conformance'].includes(words[0]!));
}

/**
 * Makes the command fail if its output could not be written. The command still goes on to its end, so that a reader
 * which quits early, such as `head`, does not keep a run from being finished.
 */
function watchOutput(): void {
  const isClosed = (): boolean => systemCodeOf(output.failure) === 'EPIPE';
  process.stderr.on('error', () => undefined);
  process.stdout.on('error', (error: Error) => {
    const isFirst = output.failure === undefined;
    output.failure ??= error;
    if (isFirst && !isClosed()) tell(`crewd: its output could not be written: ${messageOf(error)}`, 'red');
  });
  process.on('exit', (status) => {
    if (status !== 0 || !output.failure || (isClosed() && output.mayBeClosed)) return;
    process.exitCode = isClosed() ? EXIT_OUTPUT_CLOSED : 1;
  });
}

const commandLine: string[] = process.argv.slice(2);
try {
  if (!(await forward(commandLine, isSuccessor()))) {
    watchOutput();
    process.exitCode = (await dispatch(commandLine)) ?? 0;
  }
} catch (error) {
  // A stream of events ends with the error on a line of its own. Any other command prints one document.
  const isStream = commandLine[0] === 'monitor';
  if (wantsJson(commandLine, error) && (isStream || !output.hasJson))
    printJson({ error: errorJson(error) }, isStream ? 0 : 2);
  tell(`crewd: ${messageOf(error)}`, 'red');
  tell(remedyOf(error) ?? `This is unexpected; please report it.\n${(error as Error).stack}`);
  process.exitCode = 1;
}
if (hasRunPlugins || process.exitCode === EXIT_TIMED_OUT) await exitOnceFlushed();
