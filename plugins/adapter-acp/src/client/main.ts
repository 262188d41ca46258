// The program on an ACP worker's terminal. It owns the agent and its session, so a turn outlasts the daemon.
import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { constants } from 'node:os';
import { Readable, Writable } from 'node:stream';
import { pathToFileURL } from 'node:url';
import { client, ndJsonStream } from '@agentclientprotocol/sdk';
import type { ConnectBridge } from '@crewd/protocol/plugin';
import type { ClientSettings, Order, Report } from '../messages.js';
import { Conversation } from './conversation.js';
import { Pane } from './pane.js';
import { openSession } from './session.js';
import { fieldsOf } from './wire.js';

const STDERR_CHARS = 600;
/** How long the last output may take to reach the keeper, and an agent that has closed its output to exit. */
const FLUSH_MS = 200;
const EXIT_MS = 2_000;

const [file, program, ...args] = process.argv.slice(2) as [string, string, ...string[]];
const settings = JSON.parse(readFileSync(file, 'utf8')) as ClientSettings;
const { default: connect } = (await import(pathToFileURL(settings.helper).href)) as {
  default: ConnectBridge<Report, Order>;
};
// The SDK logs what it cannot read, which would tear the conversation on the terminal.
console.error = (): void => undefined;

const child = spawn(program, args, { stdio: 'pipe' });
const bridge = connect(settings.socket, (order) => conversation.obey(order));
const pane = new Pane({
  onPrompt: (text) => conversation.prompt(text, null),
  onCancel: () => conversation.cancel(),
  onQuit: () => exit(0),
});
const conversation: Conversation = new Conversation(settings, (report) => bridge.send(report), pane);
let [stderr, isOpen, isEnding] = ['', false, false];

function exit(status: number): void {
  isEnding = true;
  child.kill();
  setTimeout(() => process.exit(status), FLUSH_MS);
}

function end(cause: string, status: number): void {
  if (isEnding) return;
  const detail = [cause, stderr.trim()].filter(Boolean).join(': ');
  pane.show(detail, 'error');
  bridge.send({ event: isOpen ? 'trouble' : 'unusable', detail });
  exit(status);
}

child.stdin.on('error', () => undefined);
// Whole lines are kept, so that no secret is cut in two before the host redacts it.
child.stderr.setEncoding('utf8').on('data', (text: string) => {
  stderr += text;
  if (!isOpen) pane.show(text.trimEnd(), 'note');
  if (stderr.length > STDERR_CHARS) stderr = stderr.slice(-STDERR_CHARS).replace(/^[^\n]*/, '');
});
child.once('error', (error) => end(`it could not be started (${error.message})`, 1));
child.once('exit', (code, signal) =>
  setTimeout(() => end(`it exited with ${code ?? signal}`, code ?? 128 + constants.signals[signal!]), FLUSH_MS),
);

const stream = ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>);
// An agent that is not set up may ask a question in plain text, and wait.
child.stdout.on('data', (chunk: Buffer) => {
  if (!isOpen && !/[{}"]/.test(chunk.toString())) pane.show(chunk.toString().trimEnd(), 'note');
});
const connection = client({ name: 'crew' })
  .onNotification('session/update', fieldsOf, ({ params }) => conversation.takeUpdate(params))
  .onRequest('session/request_permission', fieldsOf, ({ params }) => conversation.takeRequest(params))
  .connect(stream);
void connection.closed.then(() =>
  setTimeout(() => end('it has closed its output, or sent too long a message', 1), EXIT_MS),
);

pane.show(`${settings.title}, through ACP, in the permission mode ${settings.permissionMode}. Ctrl-D ends it.`, 'note');
try {
  const sessionId = await openSession(connection.agent, settings);
  isOpen = true;
  conversation.begin(connection.agent, sessionId);
} catch (error) {
  if (!connection.signal.aborted) bridge.send({ event: 'unusable', detail: (error as Error).message });
}
