import { Console } from 'node:console';
import { inspect } from 'node:util';
import { hanging, tell } from './output.js';

/** For a command that runs plugins' code: their logs stay off its stdout, and their stray errors do not end it. */
export function containPlugins(): void {
  globalThis.console = new Console(process.stderr);
  // The stack names the plugin.
  const report = (error: unknown): void =>
    tell(`crewd: a plugin left an error unhandled: ${hanging(inspect(error), 2)}`, 'yellow');
  process.on('unhandledRejection', report).on('uncaughtException', report);
}

/** A plugin's timer or socket would keep the process alive. */
export async function exitOnceFlushed(): Promise<never> {
  await Promise.all([process.stdout, process.stderr].map((stream) => new Promise((done) => stream.write('', done))));
  process.exit();
}
