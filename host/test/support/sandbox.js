import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Sandbox, scriptOf } from '@crewd/conformance';
import { readIdentity } from '@crewd/protocol';
import { findProgram } from '../../dist/system/commands.js';
import { stopHolder } from '../../dist/system/locks.js';
import { readCatalog } from '../../dist/core/plugins/catalog.js';
import { findAdapter, loadAdapter } from '../../dist/core/plugins/plugin-loader.js';
import { describeProcess, processAndAncestors, listProcesses } from '../../dist/system/processes.js';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
export const CREWD = [process.execPath, join(ROOT, 'host/bin/crewd.js')];
export const STAND_IN = fileURLToPath(new URL('stand-in', import.meta.url));
export const VENDORS = ['claude', 'codex', 'copilot', 'omp'];
const PINNED_AGENTS = join(ROOT, 'fixtures/agents/node_modules/.bin');
const PINNED_VENDORS = join(ROOT, 'fixtures/vendors/node_modules/.bin');

/** Polls until `probe` gives something truthy, and returns that. */
export async function until(what, probe, timeoutMs = 60_000) {
  for (const deadline = Date.now() + timeoutMs; Date.now() < deadline; await sleep(15)) {
    const found = await probe();
    if (found) return found;
  }
  throw new Error(`timed out waiting until ${what}`);
}

/** A promise that a test resolves when it chooses, for holding the model's reply. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open: () => open() });
}

/** A step in which the stand-in calls one of its worker tools. */
export const tool = (name, input = {}) => ({ tool: [name, input] });

/** Does `step` again and again until `work` has ended. Gives the work's result, and how many steps were done. */
export async function meanwhile(step, work) {
  const progress = { steps: 0, isDone: false };
  const result = work.finally(() => (progress.isDone = true));
  result.catch(() => undefined);
  for (; !progress.isDone; progress.steps++) await step();
  return { ...(await result), steps: progress.steps };
}

export function isAlive(pid) {
  return describeProcess(pid)?.zombie === false;
}

async function builtInAdapter(name) {
  return (await loadAdapter(findAdapter(readCatalog([]), name))).definition;
}

/** Skips the enclosing suite, saying why, when real vendors may not run. CI fails on a skip. */
export function requireVendors({ withAgents } = {}) {
  before(function () {
    const isDisabled = process.env.CREW_DISABLE_VENDOR_CLI === '1';
    if (!isDisabled && existsSync(withAgents ? PINNED_AGENTS : PINNED_VENDORS)) return;
    console.log(
      `      skipped: ${isDisabled ? 'CREW_DISABLE_VENDOR_CLI is 1' : `\`npm run ${withAgents ? 'test:full' : 'setup'}\` installs them`}`,
    );
    this.skip();
  });
}

/** Skips the enclosing suite, saying why, when a program is missing. CI fails on a skip. */
export function requireProgram(name) {
  before(function () {
    if (findProgram(name, process.env.PATH, '/')) return;
    console.log(`      skipped: ${name} is not installed`);
    this.skip();
  });
}

function commandOf(pid) {
  try {
    if (process.platform !== 'linux') return execFileSync('ps', ['-wwE', '-o', 'command=', '-p', pid]).toString();
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8') + readFileSync(`/proc/${pid}/environ`, 'utf8');
  } catch {
    return '';
  }
}

/** What a test asks of its sandbox beyond running commands. */
export const HELPERS = {
  configure(layer, file = join(this.home, '.omp/crew.json')) {
    return this.write(file, JSON.stringify(layer));
  },

  /** Runs a command that must succeed, and parses what it prints. */
  async json(...args) {
    const { status, stdout, stderr } = await this.crewd([...args[0].split(' '), '--json', ...args.slice(1)]);
    assert.equal(status, 0, `crewd ${args[0]} failed: ${stderr}`);
    return JSON.parse(stdout);
  },

  /** One call on a fresh operator connection, so that it works across daemon restarts. */
  async call(method, params = {}) {
    const client = await this.connect();
    return client.call(method, params).finally(() => client.close());
  },

  async events(runId, type) {
    const all = [];
    for (;;) {
      const page = await this.call('events/replay', { runId, afterSequence: all.at(-1)?.sequence });
      if (page.length === 0) return all.filter(({ event }) => !type || event.type === type);
      all.push(...page);
    }
  },

  async payloads(runId, type) {
    return (await this.events(runId, type)).map(({ event }) => event.payload);
  },

  async states(runId) {
    return (await this.payloads(runId, 'runEvent')).map(({ state }) => state);
  },

  async runWhen(runId, what, holds) {
    let run;
    await until(what, async () => holds((run = await this.call('run/get', { runId })))).catch((error) => {
      throw new Error(`${error.message}: ${JSON.stringify(run)}`);
    });
    return run;
  },

  async attention(runId, kind) {
    return (await this.runWhen(runId, `it needs ${kind}`, ({ attention }) => attention?.kind === kind)).attention;
  },

  /** Its environment, for a shell that calls `crewd` by name. */
  envWithCrewd() {
    const link = join(this.root, 'tmp/crewd');
    if (!existsSync(link)) symlinkSync(CREWD[1], link);
    return { ...this.env, PATH: `${this.root}/tmp:${this.env.PATH}` };
  },

  daemonPid() {
    return readIdentity(this.paths).pid;
  },

  /** As `crewd stop` does, without the cost of a process after every test. */
  async stopDaemon() {
    // One that would not stop is found among the processes that are left.
    await stopHolder(this.paths).catch(() => undefined);
  },

  async killDaemon() {
    const pid = this.daemonPid();
    process.kill(pid, 'SIGKILL');
    await until('the daemon is dead', () => !isAlive(pid));
  },

  /** The live processes that name this sandbox in their arguments or their environment. */
  allProcesses() {
    return listProcesses().filter(({ pid, zombie }) => !zombie && commandOf(pid).includes(this.root));
  },

  /** Their ids, but for the spare keepers and for git's lookups, which a daemon holds for a moment after their use. */
  processes() {
    const isHeld = (each) => {
      const command = commandOf(each.pid);
      // A lookup may have exited since it was listed, and a spare has the daemon's command line until its `exec`.
      const isGone = !command.includes(this.root);
      const isStarting = /\bserve\b/.test(command) && command === commandOf(each.parent);
      return isGone || isStarting || this.spareSocketOf(each) || /cat-file.--batch-check/.test(command);
    };
    return this.allProcesses().flatMap((each) => (isHeld(each) ? [] : each.pid));
  },

  /** The name of a process's socket, if it is a keeper that a live daemon has given no worker. */
  spareSocketOf({ pid, parent }) {
    const [name, id] = /(\w{12})\.keeper/.exec(commandOf(pid)) ?? [];
    if (!name || !/\bserve\b/.test(commandOf(parent))) return undefined;
    const launches = existsSync(this.paths.workers) ? readdirSync(this.paths.workers) : [];
    return launches.some((launch) => launch.endsWith(id)) ? undefined : name;
  },

  /** All that is in its repository's state directory, but for the sockets of the spare keepers. */
  stateFiles() {
    const names = readdirSync(this.paths.directory, { recursive: true });
    const spares = listProcesses().map((each) => this.spareSocketOf(each));
    return names.filter((name) => !spares.includes(name));
  },

  keeperOf(workerPid) {
    return [...processAndAncestors(workerPid)][1].pid;
  },

  /** What the stand-in vendor logged under this key. */
  logged(key) {
    const file = join(this.home, 'stand-in.log');
    const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n').slice(0, -1) : [];
    return lines.map((line) => JSON.parse(line)[key]).filter((value) => value !== undefined);
  },

  /** Installs the stand-in vendor's plugin, through the user's config. */
  useStandIn(settings = {}, layer = {}) {
    this.configure({ plugins: [STAND_IN], adapters: { standIn: settings }, ...layer });
  },

  async startStandIn(prompt, params = {}) {
    const text = typeof prompt === 'string' ? prompt : JSON.stringify(prompt);
    return (await this.call('run/start', { adapter: 'standIn', prompt: text, ...params })).runId;
  },

  /** Starts a stand-in and waits until it is idle. */
  async idleRun(params) {
    const runId = await this.startStandIn('hello', params);
    await this.call('run/wait', { runId });
    return this.call('run/get', { runId });
  },

  /** Has a stand-in take these steps, and gives what it said last. */
  async act(runId, ...steps) {
    const { messageId } = await this.call('message/send', { runId, kind: 'followUp', payload: JSON.stringify(steps) });
    const client = await this.connect();
    const settled = async () => {
      const result = await client.call('run/wait', { runId, messageId });
      return result.outcome && result;
    };
    return (await until('its turn ends', settled).finally(() => client.close())).resultText;
  },

  /** Has a stand-in call one of its tools, which must succeed. */
  async use(runId, name, input) {
    const text = await this.act(runId, tool(name, input));
    assert.doesNotMatch(text, /^\S+ failed/);
    return JSON.parse(text.slice(text.indexOf(' ')));
  },

  /** Runs a command that must fail, and gives what it told the user. */
  async refusal(...args) {
    const { status, stdout, stderr } = await this.crewd(args);
    assert.equal(status, 1, stdout);
    return stderr;
  },

  /** Lets the stand-in past an `until` step. */
  release(name) {
    this.write(join(this.home, name), '');
  },
};

/** A sandbox that its maker must pass to `remove`. */
export async function lastingSandbox({ vendors = [], script = {}, ...options } = {}) {
  const adapters = await Promise.all(vendors.map(builtInAdapter));
  const vendorDirectories = vendors.length > 0 ? [PINNED_VENDORS, PINNED_AGENTS] : [];
  const play = typeof script === 'function' ? script : scriptOf(script);
  const box = await Sandbox.create({ crewd: CREWD, vendorDirectories, adapters, script: play, ...options });
  // One vendor unpacks itself there on its first start, which takes seconds.
  box.env.XDG_CACHE_HOME = join(ROOT, 'fixtures/vendors/node_modules/.cache');
  return Object.assign(box, HELPERS, {
    tools: adapters[0]?.scripted,
    toolsOf: (vendor) => adapters[vendors.indexOf(vendor)].scripted,
  });
}

/** Gives the processes that it had left behind. */
export async function remove(box) {
  await box.dispose();
  const left = () => box.allProcesses?.().map(({ pid }) => pid) ?? box.processes();
  const leaked = await until('its processes end', () => left().length === 0, 5_000).then(() => [], left);
  for (const pid of leaked) process.kill(pid, 'SIGKILL');
  return leaked;
}

let open = [];

/** Has a box of any kind removed after the current test. */
export function removeAfterTest(box) {
  open.push(box);
  return box;
}

/** A sandbox for the current test. It is removed afterwards, and the test fails if it left a process behind. */
export async function sandbox(options) {
  return removeAfterTest(await lastingSandbox(options));
}

export const mochaHooks = {
  async afterEach() {
    const boxes = open;
    open = [];
    for (const box of boxes) {
      const leaked = await remove(box);
      // A test that failed half way is expected to leave some, and has its own error to report.
      if (this.currentTest.state === 'passed') assert.deepEqual(leaked, [], 'processes were left behind');
    }
  },
};
