// @ts-check
// A toy agent with the parts that real ones have: a composer, a start hook, a transcript, extensions, a model and a tool.
import { exec } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';

/** @typedef {{ text?: string, tools?: { input: { path: string, content: string } }[], usage?: object }} Chunk */

const { values: flags } = parseArgs({
  options: {
    version: { type: 'boolean' },
    session: { type: 'string', default: randomUUID() },
    'on-start': { type: 'string' },
    'read-only': { type: 'boolean' },
    extension: { type: 'string' },
  },
});
if (flags.version) {
  console.log('toy 1.0.0');
  process.exit();
}

const home = join(homedir(), '.toy');
const transcript = join(home, `${flags.session}.jsonl`);
const ROLES = new Map([
  ['prompt', 'user'],
  ['reply', 'assistant'],
  ['toolResult', 'tool'],
]);
let composer = '';
let unread = '';
/** @type {((entry: object) => void)[]} */
const listeners = [];

/** @param {string} file */
function read(file) {
  return existsSync(file) ? readFileSync(file, 'utf8') : '';
}

/** @param {object} entry */
function record(entry) {
  const line = { id: randomUUID(), time: new Date().toISOString(), ...entry };
  appendFileSync(transcript, `${JSON.stringify(line)}\n`);
  for (const listener of listeners) listener(line);
}

/** @returns {Promise<Chunk[] | Response>} The reply, or the response that refused it. */
async function askModel() {
  const entries = read(transcript)
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const messages = entries.flatMap(({ type, text }) => (ROLES.has(type) ? { role: ROLES.get(type), text } : []));
  const url = process.env.TOY_MODEL_URL;
  if (!url) return [{ text: `You said: ${messages.at(-1)?.text.trim()}` }];
  const body = JSON.stringify({ instructions: read(join(home, 'instructions.md')), messages });
  const response = await fetch(url, { method: 'POST', body });
  if (!response.ok) return response;
  return (await response.text())
    .trim()
    .split('\n\n')
    .map((frame) => JSON.parse(frame.slice('data: '.length)));
}

/** @param {string} prompt */
async function takeTurn(prompt) {
  record({ type: 'prompt', session: flags.session, text: prompt });
  for (;;) {
    const reply = await askModel();
    if (!Array.isArray(reply)) return record({ type: 'end', status: reply.status, text: await reply.text() });
    record({ type: 'reply', text: reply.map(({ text }) => text ?? '').join(''), usage: reply.at(-1)?.usage });
    const calls = reply.flatMap(({ tools }) => tools ?? []);
    if (calls.length === 0) return record({ type: 'end' });
    for (const { input } of calls) {
      const [id, ok] = [randomUUID(), !flags['read-only']];
      record({ type: 'tool', id, text: input.path });
      if (ok) writeFileSync(input.path, input.content);
      record({ type: 'toolResult', id, ok, text: ok ? 'written' : 'this session is read-only' });
    }
  }
}

function draw() {
  const [border, shown] = ['-'.repeat(40), composer.replace(/\s/g, ' ').slice(0, 36)];
  process.stdout.write(`\x1b[2J\x1b[HToy\r\n${border}\r\n> ${shown}\r\n${border}\x1b[3;${3 + shown.length}H`);
}

/** @param {string} keys */
function onKeys(keys) {
  for (unread += keys; unread !== '';) {
    const isPaste = unread.startsWith('\x1b[200~');
    const end = isPaste ? unread.indexOf('\x1b[201~') : 1;
    if (end === -1) return;
    const typed = unread.slice(isPaste ? 6 : 0, end);
    unread = unread.slice(isPaste ? end + 6 : 1);
    if (typed === '\x03') process.exit();
    if (typed === '\r' && composer !== '') void takeTurn(composer);
    composer = typed === '\r' ? '' : typed === '\x7f' ? composer.slice(0, -1) : composer + typed;
  }
  draw();
}

mkdirSync(home, { recursive: true });
process.stdin.setRawMode(true).setEncoding('utf8').on('data', onKeys);
draw();
if (flags['on-start']) exec(flags['on-start']).stdin?.end(JSON.stringify({ transcript }));
if (flags.extension) {
  const { default: extend } = await import(pathToFileURL(flags.extension).href);
  await extend({ submit: takeTurn, onEntry: listeners.push.bind(listeners) });
}
