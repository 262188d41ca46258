// A whole daemon in the test's own process: real services, SQLite and git, with keepers and vendors in memory.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { configLayerPaths, resolveRuntimePaths, TAKES_CALLER_ENV } from '@crewd/protocol';
import { Journal } from '../../dist/core/journal/journal.js';
import { ConnectedLeaders } from '../../dist/core/rpc/actor.js';
import { Router } from '../../dist/core/rpc/router.js';
import { Keepers } from '../../dist/core/sessions/keepers.js';
import { Launches } from '../../dist/core/sessions/launches.js';
import { compose } from '../../dist/daemon/composition.js';
import { Daemon } from '../../dist/daemon/daemon.js';
import { ALL_FEATURES } from '../../dist/daemon/features.js';
import { Clock, SystemClock } from '../../dist/system/clock.js';
import { ManualClock } from './manual-clock.js';
import { MemoryKeepers } from './memory-keeper.js';
import { gate, HELPERS, removeAfterTest, until } from './sandbox.js';

/** Work passes between the journal, a session and a keeper in single turns of the event loop. */
const QUIET_TURNS = 4;
const OPERATOR = { role: 'operator', instanceId: 'sandbox' };
const viaJson = (value) => JSON.parse(JSON.stringify(value));

class InProcessBox {
  /** How the in-memory vendors misbehave. See memory-vendor.js. */
  faults = {};
  /** If set, gives the steps that the vendors take for a prompt that lists none. */
  stepsFor;
  #daemon;
  #activity = 0;
  #logged = [];
  #gates = new Map();
  #clients = [];

  constructor({ features = ALL_FEATURES, clock, hasRealKeepers }) {
    if (!hasRealKeepers) this.keepers = new MemoryKeepers(this);
    this.root = realpathSync(mkdtempSync(join(tmpdir(), 'crew-')));
    Object.assign(this, {
      features,
      clock: clock ?? new SystemClock(),
      home: join(this.root, 'home'),
      repository: join(this.root, 'repo'),
    });
    this.env = { HOME: this.home, PATH: `${dirname(process.execPath)}:/usr/bin:/bin` };
    this.write('README.md', '# Scratch\n');
    this.write(
      join(this.home, '.gitconfig'),
      '[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n',
    );
    for (const args of [['init'], ['add', '.'], ['commit', '--message', 'Add the README']]) this.git(...args);
    this.paths = resolveRuntimePaths(join(this.home, '.omp/crew'), this.repository);
    mkdirSync(this.paths.directory, { recursive: true });
  }

  /** A relative path is in the repository. */
  write(path, content) {
    const file = resolve(this.repository, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content);
    return file;
  }

  git(...args) {
    return execFileSync('git', args, { cwd: this.repository, env: this.env, encoding: 'utf8', stdio: 'pipe' });
  }

  /** The daemon's instance of a service. The daemon is started if none runs. */
  async service(token) {
    this.#daemon ??= this.#start();
    return (await this.#daemon)(token);
  }

  async #start() {
    const { paths, features } = this;
    const replacements = [[Clock, this.clock], ...(this.keepers ? [[Keepers, this.keepers]] : [])];
    const services = compose({
      paths,
      features,
      configFiles: configLayerPaths(this.env, this.repository),
      replacements,
    });
    services(Journal).onCommit(() => this.noteActivity());
    await services(Daemon).start(false);
    return services;
  }

  async callAs(caller, method, params = {}) {
    const defaults = TAKES_CALLER_ENV.includes(method) ? { callerEnv: this.env } : {};
    return viaJson(await (await this.service(Router)).call(caller, method, viaJson({ ...defaults, ...params })));
  }

  /** Gives what a connection would: `call` and `close`. */
  async connect({ role, instanceId } = OPERATOR) {
    const leaving = new AbortController();
    const caller = { role, id: instanceId, gone: leaving.signal };
    (await this.service(ConnectedLeaders)).add(caller, leaving.signal);
    this.#clients.push(leaving);
    return { call: (method, params) => this.callAs(caller, method, params), close: () => leaving.abort() };
  }

  /** As `crewd stop` does. The next call starts another daemon. */
  async stopDaemon(ending = {}) {
    if (!this.#daemon) return;
    for (const client of this.#clients.splice(0)) client.abort();
    await (await this.service(Daemon)).stop({ why: 'the test', ...ending });
    this.#daemon = undefined;
  }

  /** Ends the daemon and leaves its workers running, for the daemon that the next call starts. */
  leaveWorkers() {
    return this.stopDaemon({ successor: ['crewd'] });
  }

  /** The keeper of a run's latest worker, through which a test plays the person and the vendor. */
  async keeperOfRun(runId) {
    return this.keepers.all.get((await this.service(Launches)).find(runId).sockets.control);
  }

  /** Sends a text, or a list of steps, and gives the message's id. */
  async send(runId, prompt, kind = 'followUp') {
    const payload = typeof prompt === 'string' ? prompt : JSON.stringify(prompt);
    return (await this.call('message/send', { runId, kind, payload })).messageId;
  }

  /** As `crewd wait` does. */
  answerOf(runId, messageId) {
    return until('its turn ends', async () => {
      const result = await this.call('run/wait', { runId, messageId });
      return result.outcome && result;
    });
  }

  /** As `crewd run` does: starts a run, waits for its answer and finishes it. Gives the run. */
  async endedRun(prompt, params) {
    const runId = await this.startStandIn(prompt, params);
    await this.answerOf(runId);
    await this.call('run/finish', { runId });
    return this.call('run/get', { runId });
  }

  noteActivity() {
    this.#activity++;
  }

  /** Resolves once the daemon and the workers have done all that they do without time passing or git running. */
  async settle() {
    for (let quiet = 0; quiet < QUIET_TURNS;) {
      const before = this.#activity;
      await new Promise(setImmediate);
      quiet = this.#activity === before ? quiet + 1 : 0;
    }
  }

  /** Lets this much time pass on a manual clock. */
  advance(ms) {
    return this.clock.advance(ms, () => this.settle());
  }

  log(record) {
    this.#logged.push(record);
  }

  logged(key) {
    return this.#logged.map((record) => record[key]).filter((value) => value !== undefined);
  }

  /** Resolves once `release` has been called with that name. */
  released(name) {
    if (!this.#gates.has(name)) this.#gates.set(name, gate());
    return this.#gates.get(name);
  }

  release(name) {
    this.released(name).open();
  }

  processes() {
    return [];
  }

  async dispose() {
    await this.stopDaemon().catch(() => undefined);
    rmSync(this.root, { recursive: true, force: true });
  }
}

// A sandbox's helpers work here too, except for those that run a command or signal a process.
Object.setPrototypeOf(InProcessBox.prototype, HELPERS);

/**
 * A daemon for the current test, with the stand-in adapter installed. `features` must begin with core, and
 * `hasRealKeepers` gives it real keepers and the stand-in as a process.
 */
export function inProcess(options = {}) {
  const box = removeAfterTest(new InProcessBox(options));
  box.useStandIn();
  return box;
}

/** As `inProcess`, but time passes only through `advance`. */
export function withManualClock(options) {
  return inProcess({ ...options, clock: new ManualClock() });
}
