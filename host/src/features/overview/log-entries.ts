// A run's events as the entries of a conversation.
import { describeOutcome, describeReason, describeRequest, isFinal } from '@crewd/protocol';
import type { CrewEvent, EventPayload } from '@crewd/protocol';

export interface LogEntry {
  kind: 'prompt' | 'answer' | 'tool' | 'approval' | 'note';
  /** Who speaks, for a prompt or an answer. */
  speaker?: string;
  text: string;
}

const SENDERS = { leader: 'You', worker: 'A peer', crew: 'Crew' };
const DECIDERS: Record<string, string> = { human: 'by you', model: 'by the leader', rule: 'by a rule' };

function ofMessage({ message, kind, reason }: EventPayload<'messageEvent'>): LogEntry | undefined {
  if (kind === 'messageFailed') return { kind: 'note', text: `a message did not arrive, or may not have: ${reason}` };
  if (!message?.payload) return undefined;
  const isQuestion = message.kind === 'question';
  if (message.direction === 'toLeader')
    return { kind: 'answer', speaker: isQuestion ? 'It asks' : 'It tells you', text: message.payload };
  return {
    kind: 'prompt',
    speaker: `${SENDERS[message.sender]}${message.kind === 'steer' ? ', interrupting' : ''}`,
    text: message.payload,
  };
}

function ofApproval({ action, request, decision, decidedBy, reason }: EventPayload<'approvalEvent'>): LogEntry {
  if (request) return { kind: 'approval', text: `asks: ${describeRequest({ action, ...request })}` };
  const verdict =
    decision === null
      ? 'closed'
      : `${decision === 'approve' ? 'approved' : 'denied'} ${DECIDERS[decidedBy!] ?? ''}`.trim();
  return { kind: 'approval', text: `${verdict}${reason ? `: ${reason}` : ''}` };
}

export function entryOf({ type, payload }: CrewEvent, adapter: string): LogEntry | undefined {
  const note = (text: string | false): LogEntry | undefined => (text ? { kind: 'note', text } : undefined);
  switch (type) {
    case 'runPromptEvent':
      return { kind: 'prompt', speaker: 'You', text: payload.prompt };
    case 'messageEvent':
      return ofMessage(payload);
    case 'adapterMessageEvent':
      return { kind: 'answer', speaker: adapter, text: payload.text };
    case 'adapterToolEvent': {
      const { ok, name, detail, summary } = payload;
      if (ok) return undefined;
      return {
        kind: 'tool',
        text: ok === null ? (summary ?? `${name} ${detail ?? ''}`) : `${name} failed: ${detail ?? ''}`,
      };
    }
    case 'approvalEvent':
      return ofApproval(payload);
    case 'runResumed':
      return note(payload.cause === 'realUserTurn' && 'a prompt was typed in its terminal');
    case 'adapterTurnEvent':
      return note(payload.outcome !== 'normal' && describeOutcome({ ...payload, reason: payload.reason ?? null }));
    case 'machineEvent':
      if (payload.savedRef)
        return note(`${payload.machine} had more work than had come here; it is saved as ${payload.savedRef}`);
      return note(payload.reason ?? `${payload.machine} is back`);
    case 'reportFiled':
      return { kind: 'answer', speaker: 'It reports', text: payload.report.summary };
    case 'runEvent':
      return note(isFinal(payload.state) && `the run has ended: ${describeReason(payload.reason ?? payload.state)}`);
    default:
      return undefined;
  }
}
