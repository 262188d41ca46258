import { isFinal, needsNewMessage, RpcError } from '@crewd/protocol';
import type { Message, Params, Redacted, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Records, turnId } from '../journal/records.js';
import type { Turn } from '../journal/records.js';
import { Launches } from '../launching/launches.js';
import { requireCapability } from '../plugins/standing.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { RunWatcher } from '../runs/run-watcher.js';

type Progress = Omit<Result<'run/wait'>, 'timedOut' | 'sequence'>;

const UNREAD = {
  resultText: null,
  reason: 'its adapter cannot read answers (structuredResult: false); see the pane' as Redacted,
};

function resultOf(run: Run, turn: Turn | undefined): Result<'run/result'> {
  const settled = turn?.outcome ? turn : undefined;
  return {
    runId: run.runId,
    state: run.state,
    turn: settled?.turn ?? null,
    outcome: settled?.outcome ?? null,
    resultText: settled?.outcome === 'normal' ? settled.lastText : null,
    reason: settled ? settled.reason : run.reason,
    usage: run.usage,
    completedAt: settled ? settled.completedAt : run.completedAt,
    quotaResetsAt: settled?.quotaResetsAt,
  };
}

/** Reading answers, and waiting for them. */
@singleton()
export class ResultMethods implements Methods {
  /** For each connection, the attention that it was last told of, by run. */
  private readonly told = new WeakMap<Caller, Map<string, string>>();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly launches: Launches,
    private readonly watcher: RunWatcher,
  ) {}

  register(router: Router): void {
    router.add('run/result', 'read', (params) => this.result(params));
    router.add('run/wait', 'read', (params, caller) => this.wait(params, caller));
  }

  private result({ runId, turn: number }: Params<'run/result'>): Result<'run/result'> {
    const run = this.records.runs.get(runId);
    const standing = this.launches.find(runId)?.standing;
    if (standing) requireCapability(standing, 'structuredResult', [true], "give a turn's answer");
    const turn = this.turnOf(run, number ?? run.turns);
    if (number !== undefined && !turn) {
      throw new RpcError('invalid_params', `run ${runId} has no turn ${number}`, `It has had ${run.turns}.`);
    }
    if (turn?.outcome) return resultOf(run, turn);
    // An ended run's last turn may never have settled; the one before it is then the latest that did.
    if (isFinal(run.state)) return resultOf(run, number === undefined ? this.turnOf(run, run.turns - 1) : undefined);
    const cause = `run ${runId} is not finished (state: ${run.state})`;
    throw new RpcError('invalid_params', cause, `Wait for it with \`crewd wait ${runId}\`.`);
  }

  private async wait(params: Params<'run/wait'>, caller: Caller): Promise<Result<'run/wait'>> {
    const { runId, timeoutMs, throughQuestions = false } = params;
    const messageId = this.awaitedMessage(params)?.messageId;
    const told = this.told.get(caller) ?? new Map<string, string>();
    this.told.set(caller, told);
    const known = told.get(runId);

    const isOver = (): boolean => {
      const { state, outcome, deliveryState, attention } = this.progress(runId, messageId, throughQuestions);
      const isUndelivered = deliveryState === 'failed' || deliveryState === 'unknown';
      const isNews = attention !== null && JSON.stringify(attention) !== known;
      // An earlier turn's error is no news to one who waits for a later turn.
      const needsPerson = isNews && !needsNewMessage(attention);
      return outcome !== null || isFinal(state) || isUndelivered || needsPerson;
    };
    const timedOut = !(await this.watcher.until(runId, isOver, { timeoutMs, signal: caller.gone }));
    const progress = this.progress(runId, messageId, throughQuestions);
    if (progress.attention) told.set(runId, JSON.stringify(progress.attention));
    else told.delete(runId);
    return { ...progress, timedOut, sequence: this.journal.lastSequence };
  }

  private awaitedMessage({ runId, messageId }: Params<'run/wait'>): Message | undefined {
    if (messageId === undefined) return this.records.messages.last({ 'run_id = ?': runId, 'sender = ?': 'leader' });
    const message = this.records.messages.get(messageId);
    if (message.runId === runId && message.direction === 'toWorker') return message;
    throw new RpcError('invalid_params', `message ${messageId} was not sent to run ${runId}`, 'See message/list.');
  }

  private progress(runId: string, messageId: string | undefined, throughQuestions: boolean): Progress {
    const run = this.records.runs.get(runId);
    const message = messageId === undefined ? undefined : this.records.messages.get(messageId);
    const turn = this.turnOf(run, message ? message.turn : run.turns);
    const answer = throughQuestions && turn?.outcome === 'normal' ? this.answerOwedTo(run, turn) : undefined;
    if (answer && answer !== 'unsent') return this.progress(runId, answer.messageId, true);
    const result = resultOf(run, answer ? undefined : turn);
    return {
      ...result,
      // An ended run's reason says more than that of a message which failed with it.
      reason: (isFinal(run.state) ? (result.reason ?? message?.reason) : (message?.reason ?? result.reason)) ?? null,
      ...(result.outcome === 'normal' && !this.launches.find(runId)?.standing.capabilities.structuredResult && UNREAD),
      messageId: messageId ?? null,
      deliveryState: message?.deliveryState ?? null,
      attention: run.attention,
      workspacePath: run.workspacePath,
    };
  }

  /** The last of the answers to what this turn asked, if it asked anything. */
  private answerOwedTo({ runId, state }: Run, { turn }: Turn): Message | 'unsent' | undefined {
    const inTurn = { 'run_id = ?': runId, 'turn = ?': turn };
    const questions = this.records.questions.all(inTurn).filter((question) => question.state !== 'closed');
    const asked = [...questions, ...this.records.childRequests.all(inTurn)];
    if (asked.some(({ answerMessageId }) => answerMessageId === null)) return isFinal(state) ? undefined : 'unsent';
    const answers = asked.map(({ answerMessageId }) => this.records.messages.get(answerMessageId!));
    return answers
      .filter((answer) => answer.turn === null || answer.turn > turn)
      .toSorted((a, b) => a.createdAt.localeCompare(b.createdAt))
      .at(-1);
  }

  private turnOf({ runId }: Run, turn: number | null): Turn | undefined {
    return turn === null ? undefined : this.records.turns.find(turnId(runId, turn));
  }
}
