import { isSafeToPress, KEEPER_VERSION } from '@crewd/protocol/keeper';
import { identify } from '../../dist/system/processes.js';
import { MemoryVendor } from './memory-vendor.js';

/** A keeper and its worker with no process, PTY or socket. It keeps the real keeper's side of the wire. */
class MemoryKeeper {
  /** Every action that was done, in order. */
  actions = [];
  /** The question that a viewer would be shown. */
  question = null;
  typing = false;
  edits = 0;
  hasEnded = false;
  #facts = [];
  #lastFact = 0;
  #outbox = new Map();
  #done = new Map();
  #secrets = new Set();
  #daemon;
  #hasExited = false;

  constructor(box) {
    this.box = box;
  }

  /** Gives the daemon's end of a new connection. */
  connect() {
    this.#daemon?.link.close();
    const listeners = {};
    let markClosed;
    const link = {
      isClosed: false,
      closed: new Promise((resolve) => (markClosed = resolve)),
      call: async (name, params) => {
        this.box.noteActivity();
        await new Promise(setImmediate);
        if (link.isClosed) throw new Error('the keeper connection is closed');
        return structuredClone(this.#handlers[name](params) ?? null);
      },
      tell: (name, params) => void link.call(name, params).catch(() => undefined),
      on: (name, listener) => (listeners[name] = listener),
      close: () => {
        link.isClosed = true;
        markClosed();
      },
    };
    this.#daemon = { link, listeners, isFollowing: false };
    return link;
  }

  view() {
    return { screen: this.vendor.screen(), typing: this.typing, edits: this.edits, viewers: 0 };
  }

  sendView() {
    this.#notify('view', this.view());
  }

  addFact(fact) {
    const numbered = { ...fact, number: ++this.#lastFact, at: this.box.clock.date() };
    this.#facts.push(numbered);
    this.#notify('fact', numbered);
  }

  /** A person types in the pane, and then pauses unless `goesOn`. */
  type(keys, { goesOn = false } = {}) {
    if (!this.typing) this.addFact({ kind: 'input' });
    this.edits += keys.length;
    this.typing = goesOn;
    this.vendor.read(keys);
  }

  exit(status) {
    if (this.#hasExited) return;
    this.#hasExited = true;
    this.vendor.end();
    this.addFact({ kind: 'exit', exitCode: null, signal: null, stopped: false, ...status });
  }

  /** The keeper's own process dies. */
  die() {
    this.hasEnded = true;
    this.vendor?.end();
    this.#daemon?.link.close();
  }

  #notify(name, notice) {
    this.box.noteActivity();
    if (this.#daemon?.isFollowing && !this.#daemon.link.isClosed) this.#daemon.listeners[name](structuredClone(notice));
  }

  #perform(action, guard) {
    if (guard.lastFact !== undefined && guard.lastFact !== this.#lastFact) return false;
    if (action.type === 'reply') return this.vendor.reply(action.callId, action.output);
    if (action.type !== 'keys' || !isSafeToPress(this.view(), action.awaitText, guard)) return false;
    // A real vendor draws after the keeper has answered.
    setImmediate(() => this.vendor.read(action.keys));
    return true;
  }

  #handlers = {
    // The test's own process stands for the worker's, since the daemon checks that it runs.
    hello: () => ({
      version: KEEPER_VERSION,
      keeper: { pid: -1, startTime: '' },
      worker: this.vendor ? identify(process.pid) : null,
      secrets: [...this.#secrets],
      outbox: Object.fromEntries(this.#outbox),
      done: Object.fromEntries(this.#done),
    }),
    launch: (spec) => {
      for (const secret of spec.secrets) this.#secrets.add(secret);
      this.vendor = new MemoryVendor(this, spec);
      this.vendor.start();
    },
    follow: ({ after }) => {
      this.#daemon.isFollowing = true;
      for (const fact of this.#facts) if (fact.number > after) this.#notify('fact', fact);
      return this.view();
    },
    acknowledge: ({ through }) => {
      this.#facts = this.#facts.filter(({ number }) => number > through);
      if (this.#hasExited && this.#facts.length === 0) this.die();
    },
    hold: ({ messageId, text, secrets }) => {
      this.#outbox.set(messageId, text);
      for (const secret of secrets) this.#secrets.add(secret);
    },
    forget: ({ id }) => {
      this.#outbox.delete(id);
      for (const actionId of this.#done.keys()) if (actionId.startsWith(id)) this.#done.delete(actionId);
    },
    act: ({ id, action, guard = {} }) => {
      if (!this.#done.has(id) && this.#perform(action, guard)) {
        this.#done.set(id, this.edits);
        this.actions.push(action);
      }
      return { done: this.#done.has(id), view: this.view() };
    },
    ask: ({ question }) => void (this.question = question),
    repaint: () => this.sendView(),
    stop: () => this.exit({ signal: 'SIGTERM', stopped: true }),
  };
}

/** Takes the place of the host's `Keepers`. */
export class MemoryKeepers {
  /** By control socket. */
  all = new Map();

  constructor(box) {
    this.box = box;
  }

  async spawn(controlSocket) {
    this.all.set(controlSocket, new MemoryKeeper(this.box));
    return this.connect(controlSocket);
  }

  async connect(controlSocket) {
    const keeper = this.all.get(controlSocket);
    if (!keeper || keeper.hasEnded) throw Object.assign(new Error('there is no such keeper'), { code: 'ENOENT' });
    return keeper.connect();
  }

  cpuMsOf() {
    return 0;
  }

  async cleanUp({ sockets }) {
    this.all.get(sockets.control)?.die();
  }

  async cleanUpLeftovers() {}
}
