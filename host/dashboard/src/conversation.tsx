import type { Envelope, RunRow } from '@crewd/protocol';
import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { Panel } from './parts.js';
import { fetchJson } from './store.js';
import { describe, timeOf, wordsOf } from './wording.js';

const PAGE_ENTRIES = 200;

interface Entry {
  sequence: number;
  timestamp: string;
  kind: 'given' | 'said' | 'tool' | 'note';
  label: string;
  text?: string | null;
}

function contentOf(envelope: Envelope): Pick<Entry, 'kind' | 'label' | 'text'> | undefined {
  const { type, payload } = envelope.event;
  const [label, text] = describe(envelope);
  switch (type) {
    case 'runPromptEvent':
      return { kind: 'given', label, text };
    case 'adapterMessageEvent':
      return { kind: 'said', label: 'worker', text };
    case 'adapterToolEvent':
      return { kind: 'tool', label, text: payload.summary ?? text };
    case 'messageEvent': {
      const { message, deliveryState, reason } = payload;
      if (deliveryState === 'failed') return { kind: 'note', label: 'a message was not delivered', text: reason };
      if (!message?.payload) return undefined;
      const kind = message.direction === 'toWorker' ? 'given' : 'said';
      return { kind, label: `${wordsOf(message.kind)} from ${message.sender}`, text: message.payload };
    }
    case 'approvalEvent': {
      const { request, decision, decidedBy, reason } = payload;
      if (request) return { kind: 'tool', label: `${label}: ${text}`, text: request.summary ?? request.arguments };
      return {
        kind: 'note',
        label: `approval ${decision ? `decided: ${decision}, by ${decidedBy}` : 'closed'}`,
        text: decidedBy === 'rule' ? reason : text,
      };
    }
    case 'runResumed':
      return payload.cause === 'realUserTurn'
        ? { kind: 'note', label: 'a person typed a prompt in the pane' }
        : undefined;
    case 'reportFiled':
      return { kind: 'said', label, text };
    case 'verificationEvent':
    case 'adapterTurnEvent':
      return { kind: 'note', label, text };
    case 'runEvent':
      return text ? { kind: 'note', label, text } : undefined;
    default:
      return undefined;
  }
}

/** Loads a run's conversation. Each event of the run replaces `row`, which triggers a fetch of the newer events. */
function useEntries(row: RunRow): Entry[] {
  const [{ entries, after }, setLoaded] = useState({ entries: [] as Entry[], after: 0 });
  useEffect(() => {
    const stale = new AbortController();
    const add = (page: Envelope[]): void => {
      if (page.length === 0 || stale.signal.aborted) return;
      const more = page.flatMap((envelope) => {
        const content = contentOf(envelope);
        return content ? { ...content, sequence: envelope.sequence, timestamp: envelope.timestamp } : [];
      });
      setLoaded({ entries: [...entries, ...more], after: page.at(-1)!.sequence });
    };
    // Ignores a failed fetch. The header shows that the daemon is down, and a reconnect replaces `row`, which retries.
    fetchJson<Envelope[]>(`/api/runs/${row.runId}/events?after=${after}`, stale.signal).then(add, () => undefined);
    return () => stale.abort();
  }, [row, after]);
  return entries;
}

export function Conversation({ row }: { row: RunRow }): VNode {
  const entries = useEntries(row);
  const [limit, setLimit] = useState(PAGE_ENTRIES);
  const hidden = Math.max(entries.length - 1 - limit, 0);
  const itemOf = ({ sequence, timestamp, kind, label, text }: Entry): VNode => (
    <li key={sequence} class={kind}>
      <p class="line muted">
        <span>{label}</span> <time>{timeOf(timestamp)}</time>
      </p>
      {text && <p class="text">{text}</p>}
    </li>
  );
  return (
    <Panel title="Conversation">
      <ol class="conversation">
        {entries.slice(0, 1).map(itemOf)}
        {hidden > 0 && (
          <li>
            <button onClick={() => setLimit(limit * 2)}>Show earlier ({hidden} hidden)</button>
          </li>
        )}
        {entries.slice(1 + hidden).map(itemOf)}
      </ol>
    </Panel>
  );
}
