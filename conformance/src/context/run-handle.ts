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
  SettledOutcome,
} from '@crewd/protocol';
import type { AdapterCapabilities } from '@crewd/protocol/plugin';
import { check, isUnknownScreen, SkipAll } from './checks.js';
import type { VendorDriver } from './vendor-driver.js';

const POLL_MS = 20;

type Found<Value> = Value | undefined | null | false;

export type WaitResult = Result<'run/wait'>;

/** The part of `ScenarioContext` that a run handle uses. It is declared here to avoid an import cycle. */
interface RunContext {
  driver: VendorDriver;
  capabilities: AdapterCapabilities;
  hasRealModel: boolean;
  call<Method extends MethodName>(method: Method, params: Params<Method>): Promise<Result<Method>>;
  waitFor<Value>(what: string, work: Promise<Value>): Promise<Value>;
}

/** A handle on one Crew run that a scenario started. */
export class RunHandle {
  readonly runId: string;
  private readonly context: RunContext;

  constructor(context: RunContext, runId: string) {
    this.context = context;
    this.runId = runId;
  }

  get(): Promise<Run> {
    return this.context.call('run/get', { runId: this.runId });
  }

  async send(payload: string, kind: MessageKind = 'followUp'): Promise<string> {
    this.context.driver.keepText(payload);
    const { runId, context } = this;
    return (await context.call('message/send', { runId, kind, payload, callerEnv: context.driver.env })).messageId;
  }

  /** Waits for a message's turn to end, with any outcome. The default is the last message. */
  async waitForTurnEnd(messageId?: string): Promise<WaitResult> {
    const result = await this.context.waitFor(
      'a turn to end',
      this.context.call('run/wait', { runId: this.runId, messageId }),
    );
    const { outcome, attention, state, reason } = result;
    const isBlocked =
      outcome === 'quota' ||
      outcome === 'apiError' ||
      (outcome === null && attention?.kind === 'dialog') ||
      state === 'failed';
    if (this.context.hasRealModel && isBlocked)
      throw new SkipAll(attention ? `${attention.kind}: ${attention.detail}` : `${reason}`);
    if (outcome !== null) return result;
    check(
      isUnknownScreen(attention) && result.deliveryState !== 'failed' && result.deliveryState !== 'unknown',
      `the turn did not end: ${attention ? `${attention.kind}: ${attention.detail}` : `${state}: ${reason}`}`,
    );
    return this.waitForTurnEnd(messageId);
  }

  /** Waits until a message's turn needs a person, or has ended. */
  async waitForPerson(messageId: string): Promise<WaitResult> {
    const waited = this.context.call('run/wait', { runId: this.runId, messageId });
    const result = await this.context.waitFor('a call for a person', waited);
    return result.outcome === null && isUnknownScreen(result.attention) ? this.waitForPerson(messageId) : result;
  }

  /** Waits for a turn to end, and checks that its outcome is normal and its answer contains `words`. */
  async expectAnswer(words: string, messageId?: string): Promise<WaitResult> {
    const result = await this.waitForTurnEnd(messageId);
    const { outcome, reason, resultText } = result;
    check(outcome === 'normal', `the turn's outcome was ${outcome}${reason ? ` (${reason})` : ''}, not normal`);
    const hasWords =
      !this.context.capabilities.structuredResult || resultText?.toLowerCase().includes(words.toLowerCase());
    check(hasWords, `the answer was ${JSON.stringify(resultText)}, which lacks "${words}"`);
    return result;
  }

  async ask(text: string, words: string): Promise<WaitResult> {
    return this.expectAnswer(words, await this.send(text));
  }

  /** Polls the run until `find` returns a value. Fails if the turn or the run ends first. */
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
    return this.context.waitFor(what, poll());
  }

  events(): Promise<Envelope[]> {
    return this.context.call('events/replay', { runId: this.runId, limit: 10_000 });
  }

  async payloads<Type extends EventType>(type: Type): Promise<EventPayload<Type>[]> {
    return (await this.events()).flatMap(({ event }) =>
      event.type === type ? [event.payload as EventPayload<Type>] : [],
    );
  }

  /** Finishes the run and returns the outcome of each turn. Finishing first ensures that no late turn end is missed. */
  async finish(): Promise<SettledOutcome[]> {
    await this.context.call('run/finish', { runId: this.runId });
    return (await this.payloads('adapterTurnEvent')).map(({ outcome }) => outcome);
  }
}
