import { setTimeout as sleep } from 'node:timers/promises';
import { isFinal } from '@crewd/protocol';
import type {
  Envelope,
  EventPayload,
  EventType,
  MessageKind,
  MethodName,
  Params,
  Result,
  Run,
  TurnOutcome,
} from '@crewd/protocol';
import type { AdapterCapabilities } from '@crewd/protocol/plugin';
import { check, isUnknownScreen, Wall } from './verdicts.js';
import type { World } from './world.js';

const POLL_MS = 20;

type Found<Value> = Value | undefined | null | false;

export type Answer = Result<'run/wait'>;

/** What a run needs of its stage. */
interface Stage {
  world: World;
  capabilities: AdapterCapabilities;
  hasRealModel: boolean;
  call<Method extends MethodName>(method: Method, params: Params<Method>): Promise<Result<Method>>;
  doing<Value>(what: string, work: Promise<Value>): Promise<Value>;
}

/** One run of a scenario. */
export class TrialRun {
  readonly runId: string;
  private readonly stage: Stage;

  constructor(stage: Stage, runId: string) {
    this.stage = stage;
    this.runId = runId;
  }

  get(): Promise<Run> {
    return this.stage.call('run/get', { runId: this.runId });
  }

  async send(payload: string, kind: MessageKind = 'followUp'): Promise<string> {
    this.stage.world.note(payload);
    const { runId, stage } = this;
    return (await stage.call('message/send', { runId, kind, payload, callerEnv: stage.world.env })).messageId;
  }

  /** Waits for the end of a message's turn, whatever its outcome; by default the last message's. */
  async settle(messageId?: string): Promise<Answer> {
    const answer = await this.stage.doing(
      'a turn to end',
      this.stage.call('run/wait', { runId: this.runId, messageId }),
    );
    const { outcome, attention, state, reason } = answer;
    const isTrouble =
      outcome === 'quota' ||
      outcome === 'apiError' ||
      (outcome === null && attention?.kind === 'dialog') ||
      state === 'failed';
    if (this.stage.hasRealModel && isTrouble)
      throw new Wall(attention ? `${attention.kind}: ${attention.detail}` : `${reason}`);
    if (outcome !== null) return answer;
    check(
      isUnknownScreen(attention) && answer.deliveryState !== 'failed' && answer.deliveryState !== 'unknown',
      `the turn did not end: ${attention ? `${attention.kind}: ${attention.detail}` : `${state}: ${reason}`}`,
    );
    return this.settle(messageId);
  }

  /** Waits until a message's turn needs a person, or has ended. */
  async waitForPerson(messageId: string): Promise<Answer> {
    const waited = this.stage.call('run/wait', { runId: this.runId, messageId });
    const answer = await this.stage.doing('a call for a person', waited);
    return answer.outcome === null && isUnknownScreen(answer.attention) ? this.waitForPerson(messageId) : answer;
  }

  /** Waits for a normal turn whose answer holds these words. */
  async answer(words: string, messageId?: string): Promise<Answer> {
    const answer = await this.settle(messageId);
    const { outcome, reason, resultText } = answer;
    check(outcome === 'normal', `the turn's outcome was ${outcome}${reason ? ` (${reason})` : ''}, not normal`);
    const isRead = !this.stage.capabilities.structuredResult || resultText?.toLowerCase().includes(words.toLowerCase());
    check(isRead, `the answer was ${JSON.stringify(resultText)}, which lacks "${words}"`);
    return answer;
  }

  async ask(text: string, words: string): Promise<Answer> {
    return this.answer(words, await this.send(text));
  }

  /** Waits for something that must come before the run's turn ends. */
  async until<Value>(what: string, find: (run: Run) => Found<Value> | Promise<Found<Value>>): Promise<Value> {
    const poll = async (): Promise<Value> => {
      for (;;) {
        const run = await this.get();
        const found = await find(run);
        if (found) return found;
        check(!isFinal(run.state), `the run ended (${run.state}: ${run.reason}) while waiting for ${what}`);
        check(!run.flags.turnSettled, `its turn ended while waiting for ${what}`);
        await sleep(POLL_MS);
      }
    };
    return this.stage.doing(what, poll());
  }

  events(): Promise<Envelope[]> {
    return this.stage.call('events/replay', { runId: this.runId, limit: 10_000 });
  }

  async payloads<Type extends EventType>(type: Type): Promise<EventPayload<Type>[]> {
    return (await this.events()).flatMap(({ event }) =>
      event.type === type ? [event.payload as EventPayload<Type>] : [],
    );
  }

  /** Ends the run, so that no later turn end can be missed, and gives the outcome of each of its turns. */
  async finish(): Promise<TurnOutcome[]> {
    await this.stage.call('run/finish', { runId: this.runId });
    return (await this.payloads('adapterTurnEvent')).map(({ outcome }) => outcome);
  }
}
