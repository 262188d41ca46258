import { isFinal, needsNewMessage, RpcError } from '@crewd/protocol';
import type { Message, Params, Redacted, Result, Run } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import type { Service } from '../feature.js';
import { Hooks } from '../hooks.js';
import { Journal } from '../journal/journal.js';
import { Records, turnId } from '../journal/records.js';
import type { Turn } from '../journal/records.js';
import { isWaitOver } from '../messages/delivery.js';
import { requireCapability } from '../plugins/capabilities.js';
import type { Caller } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';
import { Launches } from '../sessions/launches.js';
import { RunWatcher } from './run-watcher.js';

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
    ...(settled?.outcome === 'normal' && { redactions: settled.redactions, isCut: settled.isCut }),
    reason: settled ? settled.reason : run.reason,
    usage: run.usage,
    completedAt: settled ? settled.completedAt : run.completedAt,
    quotaResetsAt: settled?.quotaResetsAt,
  };
}

/** Reading answers, and waiting for them. */
@service()
export class ResultMethods implements Service {
  /** For each connection, the attention that it was last told of, by run. */
  private readonly lastAttention = new WeakMap<Caller, Map<string, string>>();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly launches: Launches,
    private readonly watcher: RunWatcher,
    private readonly hooks: Hooks,
  ) {}

  register(router: Router): void {
    router.add('run/result', 'read', (params) => this.result(params));
    router.add(
      'run/wait',
      'read',
      (params, caller) => this.wait(params, caller),
      () => true,
    );
  }

  private result({ runId, turn: number }: Params<'run/result'>): Result<'run/result'> {
    const run = this.records.runs.get(runId);
    const effective = this.launches.effectiveOf(runId);
    if (effective) requireCapability(effective, 'structuredResult', [true], "give a turn's answer");
    const turn = this.turnOf(run, number ?? run.turns);
    if (number !== undefined && !turn) {
      throw new RpcError('not_found', `run ${runId} has no turn ${number}`, `It has had ${run.turns}.`);
    }
    if (turn?.outcome) return resultOf(run, turn);
    // An ended run's last turn may never have settled; the one before it is then the latest that did.
    if (isFinal(run.state)) return resultOf(run, number === undefined ? this.turnOf(run, run.turns - 1) : undefined);
    const cause = `run ${runId} is not finished (state: ${run.state})`;
    throw new RpcError('run_busy', cause, `Wait for it with \`crewd wait ${runId}\`.`);
  }

  private async wait(params: Params<'run/wait'>, caller: Caller): Promise<Result<'run/wait'>> {
    const { runId, timeoutMs, throughQuestions = false } = params;
    const messageId = this.awaitedMessage(params)?.messageId;
    const lastAttention = this.lastAttention.get(caller) ?? new Map<string, string>();
    this.lastAttention.set(caller, lastAttention);
    const known = lastAttention.get(runId);

    const isOver = (): boolean => {
      const progress = this.progress(runId, messageId, throughQuestions);
      const { attention } = progress;
      const isNewAttention = attention !== null && JSON.stringify(attention) !== known;
      // An earlier turn's error does not end the wait for a later turn.
      const needsPerson = isNewAttention && !needsNewMessage(attention);
      return isWaitOver(progress) || needsPerson;
    };
    const timedOut = !(await this.watcher.until(runId, isOver, { timeoutMs, signal: caller.gone }));
    const progress = this.progress(runId, messageId, throughQuestions);
    if (progress.attention) lastAttention.set(runId, JSON.stringify(progress.attention));
    else lastAttention.delete(runId);
    return { ...progress, timedOut, sequence: this.journal.lastSequence };
  }

  private awaitedMessage({ runId, messageId }: Params<'run/wait'>): Message | undefined {
    if (messageId === undefined) return this.records.messages.last({ runId, sender: 'leader' });
    const message = this.records.messages.get(messageId);
    if (message.runId === runId && message.direction === 'toWorker') return message;
    throw new RpcError('not_found', `message ${messageId} was not sent to run ${runId}`, 'See message/list.');
  }

  private progress(runId: string, messageId: string | undefined, throughQuestions: boolean): Progress {
    const run = this.records.runs.get(runId);
    const message = messageId === undefined ? undefined : this.records.messages.get(messageId);
    const turn = this.turnOf(run, message ? message.turn : run.turns);
    const answer = throughQuestions && turn?.outcome === 'normal' ? this.lastAnswerFor(run, turn) : undefined;
    if (answer && answer !== 'unsent') return this.progress(runId, answer.messageId, true);
    const result = resultOf(run, answer ? undefined : turn);
    return {
      ...result,
      // An ended run's reason says more than that of a message which failed with it.
      reason: (isFinal(run.state) ? (result.reason ?? message?.reason) : (message?.reason ?? result.reason)) ?? null,
      ...(result.outcome === 'normal' && !this.launches.effectiveOf(runId)?.capabilities.structuredResult && UNREAD),
      messageId: messageId ?? null,
      deliveryState: message?.deliveryState ?? null,
      attention: run.attention,
      workspacePath: run.workspacePath,
    };
  }

  /**
   * Gives the last answer to the questions and requests of a turn, or `unsent` while one has no answer. Undefined if
   * there is none to wait for.
   */
  private lastAnswerFor({ runId, state }: Run, { turn }: Turn): Message | 'unsent' | undefined {
    const inTurn = { runId, turn };
    const questions = this.records.questions.all(inTurn).filter((question) => question.state !== 'closed');
    const asked = [...questions, ...this.hooks.call('requestsOfTurn', runId, turn).flat()];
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
