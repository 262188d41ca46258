// An ACP agent with no model. A prompt is a JSON list of steps to act out. What it is sent goes to $HOME/stand-in.log.
import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';

if (process.argv.includes('--version')) {
  console.log('agent 4.5.6');
  process.exit();
}
const log = (record) => appendFileSync(join(process.env.HOME, 'stand-in.log'), `${JSON.stringify(record)}\n`);
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));
const update = (fields) => send({ method: 'session/update', params: { sessionId: 'one', update: fields } });
const answers = new Map();
const request = (method, params) =>
  new Promise((resolve) => {
    const id = `r${answers.size}`;
    answers.set(id, resolve);
    send({ id, method, params });
  });
const OPTIONS = ['allow_always', 'reject_always', 'allow_once', 'reject_once'].map((kind) => ({
  kind,
  optionId: `id-${kind}`,
}));
let isCancelled;

const STEPS = {
  say: (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } }),
  update,
  raw: (text) => console.log(text),
  sleep,
  exit: (status) => process.exit(status),
  async until(name) {
    const isOver = () => isCancelled || existsSync(join(process.env.HOME, name));
    while (!isOver()) await sleep(10);
  },
  request: async (method) => log({ answer: (await request(method, {})).error?.code }),
  async ask({ options: kinds, ...toolCall }) {
    const options = OPTIONS.filter(({ kind }) => kinds?.includes(kind) ?? true);
    const { outcome } = (await request('session/request_permission', { sessionId: 'one', toolCall, options })).result;
    log({ answer: outcome.optionId ?? outcome.outcome });
  },
};

const METHODS = {
  initialize: () => ({
    result: { protocolVersion: 1, agentCapabilities: { loadSession: !process.env.AGENT_FORGETS } },
  }),
  'session/new': () =>
    process.env.AGENT_SIGNED_OUT
      ? { error: { code: -32_000, message: 'Authentication required' } }
      : { result: { sessionId: 'one' } },
  'session/load': () => (STEPS.say('History'), { result: null }),
  'session/set_mode': ({ modeId }) => (
    log({ mode: modeId }),
    modeId === 'plan' ? { result: {} } : { error: { code: -32_602, message: 'No such mode' } }
  ),
  async 'session/prompt'({ prompt: [{ text }] }) {
    log({ prompt: text });
    isCancelled = false;
    const steps = text.startsWith('[') ? JSON.parse(text.split('\n')[0]) : [{ say: `echo: ${text}` }];
    for (const [name, value] of steps.flatMap(Object.entries)) {
      if (name === 'reply') return value;
      await STEPS[name](value);
    }
    return { result: { stopReason: 'end_turn' } };
  },
};

async function receive(line) {
  const { id, method, params, ...rest } = JSON.parse(line);
  if (method === undefined) return answers.get(id)?.(rest);
  if (method === 'session/cancel') return (isCancelled = true);
  return send({ id, ...((await METHODS[method]?.(params)) ?? { error: { code: -32_601, message: 'Unknown' } }) });
}

createInterface({ input: process.stdin }).on('line', (line) => void receive(line));
