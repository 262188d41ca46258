import { randomUUID } from 'node:crypto';
import type { ClientContext } from '@agentclientprotocol/sdk';
import type { ClientSettings, Order, Report, TurnEnd } from '../messages.js';
import type { Pane } from './pane.js';
import { judge } from './policy.js';
import { Turn } from './turn.js';
import { errorIn, fieldsOf, listOf, tokensIn, wordsOf } from './wire.js';
import type { Fields } from './wire.js';

/** How often one turn is prompted to go on after a denial. A model may ask for the same thing for ever. */
const MOST_CONTINUATIONS = 10;
const NAME_CHARS = 200;
const NOT_ONCE = 'The agent offers no way to allow it only once.';
const CANCELLED = { outcome: { outcome: 'cancelled' } };

/** A denial's reason, `true` for an approval, or undefined for a request that was withdrawn. */
type Verdict = string | true | undefined;

/** Sends an agent one prompt at a time, and answers its requests. */
export class Conversation {
  private session: { agent: ClientContext; sessionId: string } | undefined;
  private turn: Turn | undefined;
  private readonly waiting: { text: string; messageId: string | null }[] = [];
  private readonly requests = new Map<string, (verdict: Verdict) => void>();
  private hasPrompted: boolean = false;

  constructor(
    private readonly settings: ClientSettings,
    private readonly report: (report: Report) => void,
    private readonly pane: Pane,
  ) {}

  begin(agent: ClientContext, sessionId: string): void {
    this.session = { agent, sessionId };
    this.report({ event: 'ready', sessionId });
    this.pane.setBusy(false);
    void this.work();
  }

  obey(order: Order): void {
    if (order.order === 'prompt') this.prompt(order.text, order.messageId);
    else if (order.order === 'cancel') this.cancel();
    else this.requests.get(order.key)?.(order.decision === 'approve' || order.reason);
  }

  /** `messageId` is null for what a person has typed. */
  prompt(text: string, messageId: string | null): void {
    this.waiting.push({ text, messageId });
    void this.work();
  }

  cancel(): void {
    if (!this.turn) return;
    this.turn.isCancelled = true;
    const { agent, sessionId } = this.session!;
    agent.notify('session/cancel', { sessionId }).catch(() => undefined);
    this.withdrawRequests();
  }

  /** What comes outside a turn is a notice, or the history of a session that is being loaded. */
  takeUpdate({ sessionId, update: given }: Fields): void {
    const update = fieldsOf(given);
    const isOwn = !this.session || (sessionId ?? this.session.sessionId) === this.session.sessionId;
    if (isOwn && update.sessionUpdate === 'usage_update') this.takeCost(fieldsOf(update.cost));
    this.turn?.take(isOwn ? update : {});
  }

  async takeRequest({ toolCall, options }: Fields): Promise<object> {
    const turn = this.turn ?? new Turn(this.report, this.pane);
    if (turn.isCancelled) return CANCELLED;
    const { call } = turn.track(fieldsOf(toolCall), true);
    // An option that holds for ever would decide later requests too, and may be saved in the user's settings.
    const [allow, reject] = ['allow_once', 'reject_once'].map((kind) =>
      listOf(options).find((each) => each.kind === kind),
    );
    const judged = allow ? judge(call, this.settings, process.cwd()) : 'refuse';
    const refusal = allow ? `The permission mode ${this.settings.permissionMode} does not allow it.` : NOT_ONCE;
    if (!allow) this.report({ event: 'trouble', detail: `a request was denied. ${NOT_ONCE}` });
    const verdict = judged === 'ask' ? await this.ask(call) : judged === 'allow' || refusal;
    if (typeof verdict === 'string') {
      const name = JSON.stringify(
        (call.title ?? call.name ?? call.kind ?? '').slice(0, NAME_CHARS).replaceAll('@', ''),
      );
      turn.denials.push(`Your request ${name} was denied. ${verdict}`);
      this.pane.show(`  denied: ${verdict}`, 'note');
    }
    const option = verdict === true ? allow : verdict !== undefined && reject;
    return option ? { outcome: { outcome: 'selected', optionId: option.optionId } } : CANCELLED;
  }

  private ask(call: Extract<Report, { event: 'asked' }>['call']): Promise<Verdict> {
    const key = randomUUID();
    this.report({ event: 'asked', key, call });
    return new Promise<Verdict>((resolve) => this.requests.set(key, resolve)).finally(() => this.requests.delete(key));
  }

  private withdrawRequests(): void {
    for (const [key, settle] of this.requests) {
      this.report({ event: 'withdrawn', key });
      settle(undefined);
    }
    this.requests.clear();
  }

  private takeCost({ amount: usd, currency = 'USD' }: Fields): void {
    if (typeof usd === 'number' && currency === 'USD')
      this.report({ event: 'cost', usd, isEarlier: !this.hasPrompted });
  }

  private async work(): Promise<void> {
    if (!this.session || this.turn) return;
    for (let next = this.waiting.shift(); next; next = this.waiting.shift()) {
      const turn = (this.turn = new Turn(this.report, this.pane));
      this.hasPrompted = true;
      if (next.messageId !== null) this.pane.show(`> ${next.text}`, 'prompt');
      this.pane.setBusy(true);
      this.report({ event: 'prompt', ...next });
      const end = await this.takeTurn(turn, next.text);
      this.withdrawRequests();
      this.turn = undefined;
      // The exit of an agent that has gone is what the host must hear of.
      if (end === undefined) return;
      this.report({ event: 'ended', ...end, wasCancelled: turn.isCancelled, answer: turn.takeText() });
      if (end.error || turn.isCancelled) this.pane.show(turn.isCancelled ? 'Stopped.' : end.error!.message, 'error');
      this.pane.setBusy(false);
    }
  }

  /** The protocol has no place for a denial's reason. An agent that stops at a denial gets that as a further prompt. */
  private async takeTurn(
    turn: Turn,
    prompt: string,
  ): Promise<Pick<TurnEnd, 'stopReason' | 'error' | 'tokens'> | undefined> {
    const { agent, sessionId } = this.session!;
    for (let [text, count] = [prompt, 0]; ; count++) {
      let result: Fields;
      try {
        result = fieldsOf(await agent.request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] }));
      } catch (error) {
        return typeof fieldsOf(error).code === 'number' ? { error: errorIn(error) } : undefined;
      }
      const end = { stopReason: wordsOf(result.stopReason), tokens: tokensIn(result.usage) };
      if (result.error) return { ...end, error: errorIn(result.error) };
      if (turn.denials.length === 0 || turn.isCancelled) return end;
      if (count === MOST_CONTINUATIONS) return { ...end, stopReason: 'it went on asking for what is denied' };
      this.report({ event: 'tokens', tokens: end.tokens });
      text = [...turn.denials.splice(0), 'Go on without that, or say what you need.'].join('\n');
    }
  }
}
