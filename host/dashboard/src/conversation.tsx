import type { DeliveryState, Envelope } from '@crewd/protocol';
import { describeRequest, showHidden } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { Markdown } from './markdown.js';
import { fetchJson } from './requests.js';
import type { Found } from './store.js';
import { describe, timeOf } from './wording.js';

const PAGE_ENTRIES = 200;
const LOG_LINES = 40;
const SENDERS = { leader: 'you', worker: 'a peer', crew: 'Crew' };
const DECIDERS = { human: ' by you', model: ' by the leader', rule: ' by a rule', vendor: '' };
const UNDELIVERED: Partial<Record<DeliveryState, string>> = {
  recorded: 'not delivered yet',
  sent: 'not delivered yet',
  failed: 'not delivered',
  unknown: 'may not have arrived',
};

interface Entry {
  sequence: number;
  timestamp: string;
  kind: 'given' | 'said' | 'tool' | 'note';
  label: string;
  text?: string | null;
  /** Of a text for the worker. The first prompt's id comes with a later event. */
  messageId?: string;
}

interface Loaded {
  entries: Entry[];
  /** By message id, what is to be said of a message that has not arrived. */
  undelivered: Record<string, string | undefined>;
  after: number;
}

const FIRST_PROMPT = 'prompt';

function contentOf(envelope: Envelope): Omit<Entry, 'sequence' | 'timestamp'> | undefined {
  const { type, payload } = envelope.event;
  const [label, text] = describe(envelope) ?? [];
  switch (type) {
    case 'runPromptEvent':
      return { kind: 'given', label: 'prompt', text, messageId: FIRST_PROMPT };
    case 'adapterMessageEvent':
      return { kind: 'said', label: 'worker', text };
    case 'reportFiled':
      return { kind: 'said', label: label!, text };
    case 'messageEvent': {
      const { message, messageId } = payload;
      if (!message?.payload) return undefined;
      if (message.direction === 'toLeader')
        return { kind: 'said', label: message.kind === 'question' ? 'it asks' : 'it tells you', text };
      return {
        kind: 'given',
        label: `${SENDERS[message.sender]}${message.kind === 'steer' ? ', interrupting' : ''}`,
        text,
        messageId,
      };
    }
    case 'approvalEvent': {
      const { request, action, decidedBy } = payload;
      if (request) return { kind: 'tool', label: 'approval requested', text: describeRequest({ action, ...request }) };
      return { kind: 'note', label: label ? label + DECIDERS[decidedBy!] : 'the request was closed', text };
    }
    case 'runResumed':
      return payload.cause === 'realUserTurn'
        ? { kind: 'note', label: 'a prompt was typed in its terminal' }
        : undefined;
    case 'verificationEvent': {
      const log =
        payload.verification.state === 'failed' ? payload.verification.log.trimEnd().split('\n').slice(-LOG_LINES) : [];
      return { kind: 'tool', label: label!, text: [text ?? [], log].flat().join('\n') };
    }
    case 'adapterToolEvent':
      return label ? { kind: 'tool', label, text } : undefined;
    case 'runAttentionEvent':
      return undefined;
    default:
      return label && (text || type !== 'runEvent') && label !== 'answered' ? { kind: 'note', label, text } : undefined;
  }
}

function add({ entries, undelivered }: Loaded, page: Envelope[]): Loaded {
  const next = { entries: [...entries], undelivered: { ...undelivered }, after: page.at(-1)!.sequence };
  for (const envelope of page) {
    const [content, { sequence, timestamp, event }] = [contentOf(envelope), envelope];
    if (content) next.entries.push({ ...content, sequence, timestamp });
    if (event.type !== 'messageEvent') continue;
    const { messageId, message, deliveryState, reason } = event.payload;
    if (message?.payload === null)
      next.entries = next.entries.map((entry) => (entry.messageId === FIRST_PROMPT ? { ...entry, messageId } : entry));
    const state = UNDELIVERED[deliveryState];
    next.undelivered[messageId] = state && `${state}${reason ? `: ${reason}` : ''}`;
  }
  return next;
}

/** Loads a run's conversation. Each event of the run replaces `row`, which triggers a fetch of the newer events. */
function useConversation({ repository, row }: Found): Loaded {
  const [loaded, setLoaded] = useState<Loaded>({ entries: [], undelivered: {}, after: 0 });
  const isFirst = useRef(true);
  useEffect(() => {
    const stale = new AbortController();
    const url = repository.url(`runs/${row.runId}/events`, {
      after: String(loaded.after),
      ...(isFirst.current && { start: '' }),
    });
    isFirst.current = false;
    // Ignores a failed fetch. The header shows that the daemon is down, and a reconnect replaces `row`, which retries.
    fetchJson<Envelope[]>(url, { signal: stale.signal }).then(
      (page) => page.length > 0 && !stale.signal.aborted && setLoaded(add(loaded, page)),
      () => undefined,
    );
    return () => stale.abort();
  }, [row, loaded]);
  return loaded;
}

export function Conversation(found: Found): VNode {
  const { entries, undelivered } = useConversation(found);
  const [limit, setLimit] = useState(PAGE_ENTRIES);
  const hidden = Math.max(entries.length - 1 - limit, 0);
  const itemOf = ({ sequence, timestamp, kind, label, text, messageId }: Entry): VNode => {
    const delivery = messageId && undelivered[messageId];
    return (
      <li key={sequence} class={delivery ? `${kind} undelivered` : kind}>
        <p class="line muted">
          <span>
            {label}
            {delivery && <strong> · {delivery}</strong>}
          </span>{' '}
          <time>{timeOf(timestamp)}</time>
        </p>
        {text &&
          (kind === 'said' ? (
            <Markdown text={text} />
          ) : (
            <p class="text">{kind === 'tool' ? showHidden(text) : text}</p>
          ))}
      </li>
    );
  };
  return (
    <ol class="conversation">
      {entries.slice(0, 1).map(itemOf)}
      {hidden > 0 && (
        <li>
          <button onClick={() => setLimit(limit * 2)}>Show earlier ({hidden} hidden)</button>
        </li>
      )}
      {entries.slice(1 + hidden).map(itemOf)}
    </ol>
  );
}
