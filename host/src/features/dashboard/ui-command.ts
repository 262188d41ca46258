import { execFileSync } from 'node:child_process';
import { createInterface } from 'node:readline';
import { CrewError, isCheckout, SCOPE_TOKEN_VARIABLE } from '@crewd/protocol';
import type { Invocation } from '../../core/commands/invocation.js';
import { print, printJson, tell } from '../../core/commands/output.js';
import { DaemonLinks } from './daemon-links.js';
import { UiServer } from './ui-server.js';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];
const MAX_PORT = 65_535;

function isInForeground(): boolean {
  return execFileSync('ps', ['-o', 'stat=', '-p', String(process.pid)], { encoding: 'utf8' }).includes('+');
}

export async function ui(invocation: Invocation): Promise<void> {
  const { paths, stateRoot } = invocation;
  const port = invocation.whole('--port', 0) ?? 0;
  if (port > MAX_PORT) throw invocation.misuse(`--port must be at most ${MAX_PORT}`);
  // A daemon knows its own workers too. This covers the time in which it is away.
  if (process.env[SCOPE_TOKEN_VARIABLE] !== undefined)
    throw new CrewError('a worker may not start `crewd ui`', 'Run it from a terminal of your own.', {
      code: 'inside_worker',
    });
  const isNamed = invocation.has('--repo') || invocation.has('--project');
  const named = isNamed || isCheckout(paths.repository) ? [paths] : [];
  const links = new DaemonLinks(await invocation.host.features(), { named, stateRoot });
  const server = new UiServer(links);
  await links.start();
  await server.listen(port).catch((error: unknown) => {
    links.close();
    throw error;
  });

  const printLink = (): void =>
    invocation.has('--json') ? printJson({ url: server.newLink() }, 0) : print(server.newLink());
  for (const signal of ENDING_SIGNALS) process.once(signal, () => process.exit(0));
  printLink();
  // A background job that reads its terminal is stopped.
  if (process.stdin.isTTY && !isInForeground()) return;
  tell('The link works once. Enter prints another, and Ctrl-C ends this; the workers go on.', 'dim');
  createInterface({ input: process.stdin, terminal: false })
    .on('line', printLink)
    .on('error', () => undefined);
}
