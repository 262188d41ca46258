import type { Call, Report } from '../messages.js';
import type { Pane } from './pane.js';
import { addToCall, textOf, wordsOf } from './wire.js';
import type { Fields } from './wire.js';

const ACTIVE_EVERY_MS = 1_000;
/** The most of one text that is reported, so that a message fits the bridge. */
const TEXT_CHARS = 2_000_000;
const CUT = '\n[Whatever followed is cut.]';
const OUTPUT_CHARS = 100_000;

/** Joins the updates of one turn into whole messages and tool calls. */
export class Turn {
  isCancelled: boolean = false;
  /** What was denied and why, until the agent has gone on from that. */
  denials: string[] = [];
  private text: string = '';
  private messageId: unknown;
  private activeAt: number = Date.now();
  private readonly calls = new Map<string, { call: Call; stage: 'pending' | 'started' | 'ended' }>();

  constructor(
    private readonly report: (report: Report) => void,
    private readonly pane: Pane,
  ) {}

  take(update: Fields): void {
    const { sessionUpdate: kind, status } = update;
    if (kind === 'agent_message_chunk') this.addText(textOf(update.content), update.messageId);
    if (kind === 'tool_call' || kind === 'tool_call_update') {
      const hasEnded = status === 'completed' || status === 'failed';
      const { callId, call } = this.track(update, hasEnded || status === 'in_progress');
      if (hasEnded)
        this.endCall(callId, call, status === 'completed', textOf(update.content) || textOf(update.rawOutput));
    }
    if (Date.now() - this.activeAt < ACTIVE_EVERY_MS) return;
    this.activeAt = Date.now();
    this.report({ event: 'active' });
  }

  /** Adds what a message says of a call. Agents tell of one in any order, so it starts with the first that `starts`. */
  track(fields: Fields, starts: boolean): { callId: string; call: Call } {
    const callId = (wordsOf(fields.toolCallId) ?? `call-${this.calls.size}`).slice(0, 200);
    if (!this.calls.has(callId)) {
      this.flush();
      this.denials = [];
    }
    const known = this.calls.get(callId) ?? { call: {}, stage: 'pending' };
    const call = addToCall(known.call, fields);
    const begins = known.stage === 'pending' && starts;
    this.calls.set(callId, { call, stage: begins ? 'started' : known.stage });
    if (begins) {
      this.report({ event: 'toolStarted', callId, call });
      this.pane.show(`· ${call.title ?? call.name ?? call.kind ?? 'a tool'}`, 'note');
    }
    return { callId, call };
  }

  /** Gives the text since the last tool call, and forgets it. */
  takeText(): string {
    const { text } = this;
    this.text = '';
    return text;
  }

  flush(): void {
    if (this.text.trim() !== '') this.report({ event: 'text', text: this.text });
    this.text = '';
  }

  private addText(piece: string, messageId: unknown): void {
    if (piece === '') return;
    if (messageId && this.messageId && messageId !== this.messageId) this.flush();
    this.messageId = messageId ?? this.messageId;
    if (this.text.length < TEXT_CHARS) this.text += piece + (this.text.length + piece.length >= TEXT_CHARS ? CUT : '');
    if (piece.trim() !== '') this.denials = [];
    this.pane.stream(piece);
  }

  private endCall(callId: string, call: Call, ok: boolean, output: string): void {
    if (this.calls.get(callId)!.stage === 'ended') return;
    this.calls.set(callId, { call: { kind: call.kind }, stage: 'ended' });
    this.report({ event: 'toolEnded', callId, ok, output: output.slice(0, OUTPUT_CHARS) });
  }
}
