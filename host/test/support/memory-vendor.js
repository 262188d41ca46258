// The stand-in vendor, in memory. It takes the same prompts as stand-in/vendor.js, and most of its steps.
import { exec } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { pieceAsText, SCOPE_TOKEN_VARIABLE, toolResult } from '@crewd/protocol';
import { readWorkerToolTable } from '../../dist/features/worker-tools/tool-table.js';
import { hashScopeToken } from '../../dist/system/hashes.js';

const BORDER = '-'.repeat(40);
// oxlint-disable-next-line no-control-regex -- a bracketed paste, or any one key
const INPUT = /\x1b\[200~([^]*?)\x1b\[201~|[^]/g;

export class MemoryVendor {
  composer = '';
  /** The text that fills the screen in the composer's place. */
  dialog;
  #turn;
  #isReady = false;
  #hasEnded = false;
  #asks = new Map();
  #lastCall = 0;

  constructor(keeper, spec) {
    Object.assign(this, { keeper, spec, box: keeper.box });
  }

  start() {
    this.box.log({ env: this.spec.env });
    this.dialog = this.box.faults.dialogAtStart;
    this.draw();
  }

  end() {
    this.#hasEnded = true;
    this.#turn?.abort();
  }

  screen() {
    const line = `> ${this.composer.replaceAll('\n', ' ').slice(0, 60)}`;
    const rows = this.dialog ? this.dialog.split('\n') : [BORDER, line.trimEnd(), BORDER];
    const cursor = this.dialog ? { row: 0, column: 0 } : { row: 1, column: line.length };
    return { rows, brightRows: rows, cursor: { ...cursor, visible: true }, columns: 120, title: '' };
  }

  draw() {
    this.keeper.sendView();
    if (this.dialog || this.#isReady) return;
    this.#isReady = true;
    this.emit({ type: 'ready' });
  }

  /** Gives the adapter an observation to pass on as it is. */
  emit(payload) {
    if (!this.#hasEnded) this.keeper.addFact({ kind: 'hook', name: 'observe', payload, callId: 'notice' });
  }

  /** Answers a request for permission. False if none waits. */
  reply(callId, output) {
    this.#asks.get(callId)?.(output);
    return this.#asks.delete(callId);
  }

  read(keys) {
    for (const [key, pasted] of keys.matchAll(INPUT)) {
      if (pasted === undefined) this.#press(key);
      else this.composer += pasted;
      if (pasted !== undefined) this.dialog ??= this.box.faults.dialogAfterPaste;
    }
    this.draw();
  }

  #press(key) {
    const { faults } = this.box;
    if (this.dialog) {
      this.box.log({ dialogKey: key });
      if (key === 'y') this.dialog = undefined;
    } else if (key === '\x03') {
      if (!faults.ignoresInterrupt) this.#turn?.abort();
    } else if (key === '\x15') this.composer = '';
    else if (key !== '\r') this.composer += key;
    else if (faults.ignoredEnters > 0) faults.ignoredEnters--;
    else if (this.composer !== '') {
      void this.#takeTurn(this.composer);
      this.composer = '';
    }
  }

  async #takeTurn(prompt) {
    const { box } = this;
    box.log({ prompt });
    if (box.faults.swallowsPrompts) return;
    const { signal } = (this.#turn = new AbortController());
    const aborted = new Promise((resolve) => signal.addEventListener('abort', resolve));
    if (box.faults.receiptAfter) await box.released(box.faults.receiptAfter);
    this.emit({ type: 'session', sessionId: this.spec.env.SESSION });
    this.emit({ type: 'promptReceived', text: prompt });
    const listed = prompt.startsWith('[') ? prompt.split('\n')[0] : / THEN (.*)/.exec(prompt)?.[1];
    const obeys = prompt.startsWith('Revision ') && existsSync(join(this.spec.cwd, 'obedient'));
    const plain = box.stepsFor?.(prompt, this.spec.cwd) ?? [obeys ? { adopt: true } : { say: `echo: ${prompt}` }];
    const steps = listed ? JSON.parse(listed) : plain;
    for (const [name, value] of steps.flatMap(Object.entries))
      if (!signal.aborted) await Promise.race([this.#steps[name](value, prompt), aborted]);
    this.emit({ type: 'turnEnded', outcome: signal.aborted ? 'interrupted' : 'normal' });
    box.log({ ended: prompt });
    this.draw();
  }

  /** Calls one of Crew's tools as this worker, and gives the text that a model would get. */
  async #callTool(name, input = {}) {
    const { method } = readWorkerToolTable().find((tool) => tool.name === name);
    const runId = JSON.parse(this.spec.env.TOOLS).args.at(-1).split('=')[1];
    const scope = { runId, scopeHash: hashScopeToken(this.spec.env[SCOPE_TOKEN_VARIABLE]) };
    const { content } = await toolResult(method, async () => {
      const result = await this.box.callAs({ role: 'workerMcp', id: runId, scope }, method, input);
      return method === 'coordination/artifactFetch' ? pieceAsText(result) : result;
    });
    return content[0].text;
  }

  #steps = {
    say: (text) => this.emit({ type: 'text', text }),
    emit: (observation) => this.emit(observation),
    sleep: (ms) => this.box.clock.sleep(ms),
    until: (name) => this.box.released(name),
    mark: (name) => this.box.release(name),
    run: (command) => {
      const { cwd, env } = this.spec;
      return new Promise((resolve) =>
        exec(command, { cwd, env }, (_error, out, err) => resolve(this.#steps.say(out + err))),
      );
    },
    exit: (exitCode) => this.keeper.exit({ exitCode }),
    dialog: (text) => {
      this.dialog = text ?? undefined;
      this.draw();
    },
    ask: async (what) => {
      const callId = `call-${++this.#lastCall}`;
      this.keeper.addFact({ kind: 'hook', name: 'permission', payload: { what }, callId });
      const answer = await new Promise((resolve) => this.#asks.set(callId, resolve));
      this.box.log({ answer });
      this.#steps.say(`decision: ${answer.split(' ')[0]}`);
    },
    tool: async ([name, input]) => {
      const text = await this.#callTool(name, input);
      this.box.log({ toolResult: text });
      this.#steps.say(text);
    },
    adopt: async () => {
      const { brief } = JSON.parse(/{.*/.exec(await this.#callTool('crew_task'))[0]);
      await this.#steps.tool(['crew_brief_adopt', { revision: brief.revision }]);
    },
    reply: (payload, prompt) =>
      this.#steps.tool(['crew_send', { kind: 'answer', payload, replyTo: prompt.split(' ')[2] }]),
  };
}
