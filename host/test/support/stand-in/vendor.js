// A small TUI. A prompt that is a JSON array is a list of steps to act out; so is one that follows THEN. Any other is echoed.
// Everything that it is sent, and every notable thing that it does, goes to $HOME/stand-in.log.
import { exec, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';

const { values: faults } = parseArgs({
  options: {
    'ignore-enter-ms': { type: 'string', default: '0' },
    'receipt-delay-ms': { type: 'string', default: '0' },
    'receipt-after': { type: 'string' },
    'dialog-at-start': { type: 'string' },
    'dialog-after-paste': { type: 'boolean' },
    'stray-line': { type: 'string' },
    'swallow-prompts': { type: 'boolean' },
    'compute-at-start-ms': { type: 'string' },
    'suspend-with': { type: 'string' },
    'exit-at-start': { type: 'string' },
  },
});
const { HOME, HOOK, SESSION } = process.env;
const transcript = join(HOME, `${SESSION}.jsonl`);
const lineOf = (observe) => `${JSON.stringify({ id: randomUUID(), at: Date.now(), observe })}\n`;
const emit = (observation) => appendFileSync(transcript, lineOf(observation));
const log = (record) => appendFileSync(join(HOME, 'stand-in.log'), `${JSON.stringify(record)}\n`);

let composer = '';
let dialog = faults['dialog-at-start'];
let pastedAt = 0;
let turn;
let isReady = false;

function hook(words, payload) {
  return new Promise((resolve) => {
    exec(`${HOOK} ${words}`, (_error, stdout) => resolve(stdout)).stdin.end(JSON.stringify(payload));
  });
}

function draw() {
  const border = '-'.repeat(40);
  const shown = composer.replaceAll('\n', ' ').slice(0, 60);
  const frame = `${border}\r\n> ${shown}\r\n${border}\x1b[2;${3 + shown.length}H`;
  process.stdout.write(`\x1b[2J\x1b[H${dialog ?? frame}`);
  if (dialog || isReady) return;
  isReady = true;
  void hook('notify start', { path: transcript });
}

async function untilExists(name, signal) {
  while (!existsSync(join(HOME, name))) await sleep(10, undefined, { signal });
}

let toolClient;
async function connectTools() {
  const { Client } = await import('@modelcontextprotocol/sdk/client/index.js');
  const { StdioClientTransport } = await import('@modelcontextprotocol/sdk/client/stdio.js');
  const client = new Client({ name: 'stand-in', version: '1' });
  await client.connect(new StdioClientTransport({ ...JSON.parse(process.env.TOOLS), env: process.env }));
  return client;
}

const STEPS = {
  async tool([name, input]) {
    const { content } = await (await (toolClient ??= connectTools())).callTool({ name, arguments: input });
    log({ toolResult: content[0].text });
    STEPS.say(content[0].text);
  },
  /** What a worker should do on a notice of a revised brief. It does if its directory holds a file named obedient. */
  async adopt() {
    const { content } = await (await (toolClient ??= connectTools())).callTool({ name: 'crew_task' });
    await STEPS.tool(['crew_brief_adopt', { revision: JSON.parse(/{.*/.exec(content[0].text)[0]).brief.revision }]);
  },
  reply: (payload, _signal, prompt) =>
    STEPS.tool(['crew_send', { kind: 'answer', payload, replyTo: prompt.split(' ')[2] }]),
  say: (text) => emit({ type: 'text', text }),
  emit,
  raw: (text) => appendFileSync(transcript, text),
  junk: (bytes) => appendFileSync(transcript, `${JSON.stringify({ padding: 'x'.repeat(bytes) })}\n`),
  mark: (name) => writeFileSync(join(HOME, name), ''),
  sleep: (ms, signal) => sleep(ms, undefined, { signal }),
  until: untilExists,
  exit: (status) => process.exit(status),
  spawn: (command) => log({ child: spawn('sh', ['-c', command], { stdio: 'ignore' }).pid }),
  run: (command) => new Promise((resolve) => exec(command, (_error, out, err) => resolve(STEPS.say(out + err)))),
  async ask(what) {
    const answer = await hook('ask permission', { what });
    log({ answer });
    STEPS.say(`decision: ${answer.split(' ')[0]}`);
  },
  dialog(text) {
    dialog = text;
    draw();
  },
  print: (text) => process.stdout.write(text),
  flood: (bytes) => process.stdout.write('flood '.repeat(bytes / 6)),
  /** Writes one line in two pieces, the second once a file exists. */
  async split({ text, cutAt, until }, signal) {
    const line = lineOf({ type: 'text', text });
    const cut = line.indexOf(text) + cutAt;
    STEPS.raw(line.slice(0, cut));
    STEPS.mark('half-written');
    await untilExists(until, signal);
    STEPS.raw(line.slice(cut));
  },
  /** Replaces the transcript with a copy that has a new first line. */
  replace(header) {
    writeFileSync(`${transcript}.new`, `${JSON.stringify({ header })}\n${readFileSync(transcript, 'utf8')}`);
    renameSync(`${transcript}.new`, transcript);
  },
};

async function takeTurn(prompt) {
  log({ prompt });
  if (faults['swallow-prompts']) return;
  const { signal } = (turn = new AbortController());
  await sleep(Number(faults['receipt-delay-ms']));
  if (faults['receipt-after']) await untilExists(faults['receipt-after']);
  emit({ type: 'session', sessionId: SESSION });
  emit({ type: 'promptReceived', text: prompt });
  try {
    const listed = prompt.startsWith('[') ? prompt.split('\n')[0] : / THEN (.*)/.exec(prompt)?.[1];
    const obeys = prompt.startsWith('Revision ') && existsSync('obedient');
    const steps = listed ? JSON.parse(listed) : [obeys ? { adopt: true } : { say: `echo: ${prompt}` }];
    for (const [name, value] of steps.flatMap(Object.entries)) await STEPS[name](value, signal, prompt);
    emit({ type: 'turnEnded', outcome: 'normal' });
  } catch (error) {
    if (!signal.aborted) throw error;
    emit({ type: 'turnEnded', outcome: 'interrupted' });
  }
  log({ ended: prompt });
  draw();
}

/** As real vendors do on Ctrl-Z. Here the key is Ctrl-B, as if it had been rebound. */
function suspend() {
  process.stdin.setRawMode(false).pause();
  process.stdout.write('\x1b[2J\x1b[HSuspended');
  const keepAlive = setInterval(() => undefined, 1_000);
  process.once('SIGCONT', () => {
    clearInterval(keepAlive);
    process.stdin.setRawMode(true).resume();
    log({ continued: true });
    draw();
  });
  process.kill(0, faults['suspend-with']);
}

function press(key) {
  if (dialog) {
    log({ dialogKey: key });
    if (key === 'y') dialog = undefined;
  } else if (key === '\x03') turn?.abort();
  else if (key === '\x02' && faults['suspend-with']) setImmediate(suspend);
  else if (key === '\x15') composer = '';
  else if (key !== '\r') composer += key;
  else if (Date.now() - pastedAt < Number(faults['ignore-enter-ms'])) log({ ignoredEnter: true });
  else if (composer !== '') {
    void takeTurn(composer);
    composer = '';
  }
}

let unread = '';
function read(text) {
  for (unread += text; unread !== '';) {
    if (!unread.startsWith('\x1b[200~')) {
      // oxlint-disable-next-line no-control-regex -- terminal reports are skipped whole
      const [key] = /^\x1b\[[\d;?<$]*[A-Za-z]|^[^]/.exec(unread);
      if (key.length === 1) press(key);
      unread = unread.slice(key.length);
      continue;
    }
    const end = unread.indexOf('\x1b[201~');
    if (end === -1) return;
    composer += unread.slice(6, end);
    unread = unread.slice(end + 6);
    pastedAt = Date.now();
    if (faults['dialog-after-paste']) dialog = 'Do you agree?';
  }
  draw();
}

log({ env: process.env });
if (faults['exit-at-start']) {
  console.log('stand-in: something is badly wrong');
  process.exit(Number(faults['exit-at-start']));
}
if (faults['compute-at-start-ms']) {
  console.log('Loading');
  for (const end = Date.now() + Number(faults['compute-at-start-ms']); Date.now() < end;);
}
process.stdin.setRawMode(true).setEncoding('utf8').on('data', read);
process.stdout.on('resize', () => {
  log({ size: [process.stdout.columns, process.stdout.rows] });
  if (faults['stray-line']) draw();
});
draw();
if (faults['stray-line']) {
  if (faults['stray-line'] !== 'at-once') await untilExists(faults['stray-line']);
  process.stderr.write('warning: a library has something to say');
  STEPS.mark('strayed');
}
