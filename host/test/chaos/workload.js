import { once } from 'node:events';
import { DisconnectedError, isFinal, ResilientClient, RpcError } from '@crewd/protocol';
import { until } from '../support/sandbox.js';

/** Far beyond any turn of the stand-in, however often the daemon dies under it. */
const STUCK_MS = 120_000;
const TRIES = 30;

/** A call whose git was killed fails, and says to try again. */
const isOfKilledGit = (error) => error.data?.code === 'git_failed';

/** Leaders that start workers, talk to them, approve, merge and land, and write down each thing that Crew acknowledges. */
export class Workload {
  acknowledged = [];
  violations = [];
  /** The `crewd` commands that are running. */
  commands = new Set();
  /** The prompts of the starts that were never answered, until their runs are found. */
  unanswered = new Set();
  isEnding = false;

  constructor(box) {
    this.box = box;
  }

  /** Gives the command's result, or undefined if it was killed or refused. */
  async command(...args) {
    const child = this.box.start([args[0], '--json', ...args.slice(1)], { stdio: ['ignore', 'pipe', 'pipe'] });
    let [stdout, stderr] = ['', ''];
    child.stdout.on('data', (chunk) => (stdout += chunk));
    child.stderr.on('data', (chunk) => (stderr += chunk));
    this.commands.add(child);
    const [status] = await once(child, 'close');
    this.commands.delete(child);
    if (/This is unexpected|See runtime.log/.test(stderr) && !stderr.includes('could not be started'))
      this.violations.push(`crewd ${args[0]} failed with no remedy: ${stderr}`);
    return status === 0 ? JSON.parse(stdout) : undefined;
  }

  async runLane(lane, random) {
    const client = new ResilientClient(() => this.box.connect());
    for (let number = 0; !this.isEnding && this.violations.length === 0; number++) {
      await this.leadOne(client, `${lane}-${number}`, random).catch((error) => this.violations.push(error.stack));
    }
    await client.close();
  }

  /** The daemon may still be at work on the start of a client that has died. After one more kill it is not. */
  async adoptLastStrays() {
    await until('the last command ends', () => this.commands.size === 0);
    await this.box.call('runtime/status');
    await this.box.killDaemon();
    const client = new ResilientClient(() => this.box.connect());
    await this.adoptStrays(client).finally(() => client.close());
  }

  /** A prompt is known by its token, which its answer repeats. */
  promptFor(token, random) {
    const steps = [{ sleep: Math.floor(random() * 300) }, { run: `echo ${token} > made-${token}` }];
    if (random() < 0.4) steps.push({ ask: token });
    return JSON.stringify([...steps, { say: token }]);
  }

  async leadOne(client, name, random) {
    const prompt = this.promptFor(`${name}-0`, random);
    const started = await this.command('run', 'standIn', prompt, '--detach', '--workspace', 'isolated');
    if (!started) {
      this.unanswered.add(prompt);
      return this.adoptStrays(client);
    }
    const { runId } = started;
    this.acknowledged.push({ type: 'prompt', runId, prompt });
    const made = [];
    let isOpen = await this.follow(client, { runId }, `${name}-0`, made);
    for (let turn = 1; isOpen && turn <= 4 && !this.isEnding; turn++) {
      const [token, byCommand] = [`${name}-${turn}`, random() < 0.5];
      const payload = this.promptFor(token, random);
      const sent = await (byCommand
        ? this.command('send', runId, payload)
        : this.once(client, 'message/send', { runId, kind: 'followUp', payload, callerEnv: this.box.env }));
      if (!sent) continue;
      this.acknowledged.push({ type: 'message', runId, messageId: sent.messageId, payload });
      isOpen = await this.follow(client, { runId, messageId: sent.messageId }, token, made);
    }
    return made.length > 0 && random() < 0.6
      ? this.land(client, runId, made, random)
      : this.collect(client, runId, made);
  }

  /** Nothing conflicts and every check passes, so a landing must succeed whatever is killed. */
  async land(client, runId, tokens, random) {
    // A run whose last message is in doubt may still be at work.
    await this.insist(client, 'run/finish', { runId }, /cannot go from|has already/);
    if (random() < 0.5) await this.command('land', runId);
    const callerEnv = this.box.env;
    const [{ landingId }] = (await this.insist(client, 'landing/start', { runIds: [runId], callerEnv })).landings;
    const waited = await this.insist(client, 'landing/wait', {
      landingIds: [landingId],
      timeoutMs: STUCK_MS,
      callerEnv,
    });
    const [{ state, reason }] = waited.landings;
    if (waited.timedOut || state !== 'landed' || reason)
      this.violations.push(`run ${runId} did not land: ${JSON.stringify(waited)}`);
    else this.acknowledged.push({ type: 'landing', runId, tokens });
  }

  /** A start that was never answered may have made a run, or may yet, which a leader finds and ends. */
  async adoptStrays(client) {
    const { runs } = await this.insist(client, 'run/list', { newestFirst: true, limit: 30 });
    for (const { runId } of runs) {
      const opening = await this.insist(client, 'events/replay', { runId, limit: 2 });
      if (opening.some(({ event }) => this.unanswered.delete(event.payload.prompt)))
        await this.collect(client, runId, [], 'run/cancel');
    }
  }

  /** Approves what the turn asks for, until it ends. False if its run has. */
  async follow(client, awaited, token, made) {
    for (const deadline = Date.now() + STUCK_MS; Date.now() < deadline;) {
      const result = await this.insist(client, 'run/wait', { ...awaited, timeoutMs: 5_000 });
      const { outcome, resultText, state, deliveryState, attention, turn } = result;
      if (outcome === 'normal') {
        if (resultText !== token) this.violations.push(`run ${awaited.runId} answered ${token} with ${resultText}`);
        this.acknowledged.push({ type: 'turn', runId: awaited.runId, turn });
        made.push(token);
      }
      if (outcome || isFinal(state) || deliveryState === 'failed' || deliveryState === 'unknown')
        return !isFinal(state);
      const { approvalId } = attention ?? {};
      if (approvalId && (await this.once(client, 'approval/decide', { approvalId, decision: 'approve' })))
        this.acknowledged.push({ type: 'approval', runId: awaited.runId, approvalId });
    }
    throw new Error(
      `run ${awaited.runId} is stuck: ${JSON.stringify(await this.insist(client, 'run/get', { runId: awaited.runId }))}`,
    );
  }

  async collect(client, runId, made, ending = 'run/finish') {
    const ended = await this.insist(client, ending, { runId }, /cannot go from|has already/);
    if (ended) this.acknowledged.push({ type: 'end', runId, state: ended.state });
    const { leaseId } = await this.insist(client, 'run/get', { runId });
    const merged = made.length > 0 && (await this.insist(client, 'workspace/merge', { runId, force: true }));
    if (merged && !merged.success) this.violations.push(`run ${runId} conflicts: ${merged.conflicts.join()}`);
    if (merged) this.acknowledged.push({ type: 'merge', runId, tokens: made });
    // What cannot be released now is tried again at the end, where it must be.
    await this.insist(client, 'workspace/release', { leaseId }, /already released|is allocating|still open/);
  }

  /** Undefined if it was refused, or if nobody knows whether it took effect. */
  once(client, method, params) {
    return client.call(method, params).catch((error) => {
      if (!(error instanceof DisconnectedError || error instanceof RpcError)) throw error;
      if (error.remedy.startsWith('See runtime.log') && !error.message.includes('could not be started')) throw error;
    });
  }

  /** Repeats a call until it is answered. A refusal fails the run unless it is `expected`. */
  async insist(client, method, params, expected) {
    for (let tries = 1; ; tries++) {
      try {
        return await client.callUntilAnswered(method, () => params);
      } catch (error) {
        if (expected?.test(error.message)) return undefined;
        if (!(error instanceof DisconnectedError || isOfKilledGit(error)) || tries === TRIES)
          throw new Error(`${method} ${JSON.stringify(params)}: ${error.message}`, { cause: error });
      }
    }
  }
}
