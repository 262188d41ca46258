import type { RunRow } from '@crewd/protocol';
import { ageOf, labelOf } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { Diff } from './api.js';
import { Conversation } from './conversation.js';
import { Adapter, AttentionCard, Figures, Panel, State } from './parts.js';
import type { RowProps } from './parts.js';
import { fetchJson } from './store.js';
import { costOf, tokensOf } from './wording.js';

const LINE_CLASSES: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'muted', '\\': 'file', ' ': '' };

function linesOf(patch: string): VNode[] {
  let isInHeader = true;
  return patch.split('\n').map((line, index) => {
    const startsFile = line.startsWith('diff --git ');
    isInHeader = startsFile || (isInHeader && !line.startsWith('@@'));
    const className = startsFile ? 'file' : isInHeader ? 'muted' : LINE_CLASSES[line[0] ?? ' '];
    return (
      <span key={index} class={className}>
        {line}
        {'\n'}
      </span>
    );
  });
}

/** Shows the run's diff. Reading a workspace is costly, so the diff loads only on a state change or on request. */
function Changes({ row: { runId, state } }: { row: RunRow }): VNode {
  const [diff, setDiff] = useState<Diff>({ reason: 'Reading the workspace…' });
  const [requests, setRequests] = useState(0);
  useEffect(() => {
    const stale = new AbortController();
    fetchJson<Diff>(`/api/runs/${runId}/diff`, stale.signal).then(setDiff, () => {
      if (!stale.signal.aborted) setDiff({ reason: 'The daemon did not answer.' });
    });
    return () => stale.abort();
  }, [runId, state, requests]);
  const body = useMemo(
    () =>
      'patch' in diff ? (
        <pre class="diff" tabIndex={0}>
          {linesOf(diff.patch)}
        </pre>
      ) : (
        <p class="muted">{diff.reason}</p>
      ),
    [diff],
  );
  return (
    <Panel title="Changes">
      <button class="corner" onClick={() => setRequests(requests + 1)}>
        Refresh
      </button>
      {body}
    </Panel>
  );
}

export function RunView({ row, marks }: RowProps): VNode {
  const figures: [label: string, value: string][] = [
    ['Model', row.model ?? 'default'],
    ['Age', ageOf(row.firstSeen)],
    ['Tokens', tokensOf([row])],
    ['Cost', costOf([row])],
  ];
  return (
    <>
      <h2 class="line run-title">
        Run <span class="id">{row.runId.slice(0, 8)}</span> <Adapter row={row} marks={marks} /> <State row={row} />
      </h2>
      {labelOf(row) && <p class="muted">{labelOf(row)}</p>}
      {row.attention && <AttentionCard row={row} marks={marks} />}
      <Figures figures={figures} />
      <div class="pair">
        <Conversation row={row} />
        <Changes row={row} />
      </div>
    </>
  );
}
