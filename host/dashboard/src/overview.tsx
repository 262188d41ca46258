import type { Envelope, RunRow, Usage } from '@crewd/protocol';
import { isFinal, statusOf } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { AttentionCard, Figures, Panel, RunLink, toneOf } from './parts.js';
import { RunTable } from './run-table.js';
import type { Store } from './store.js';
import { costOf, describe, timeOf, tokensOf } from './wording.js';

const TIMELINE_ROWS = 12;
const FEED_CHARS = 200;

function Totals({ rows }: { rows: RunRow[] }): VNode {
  const share = (key: keyof Usage): string => {
    const count = rows.filter(({ usage }) => (usage?.[key] ?? null) !== null).length;
    return count > 0 && count < rows.length ? `, from ${count} of ${rows.length} runs` : '';
  };
  const totals: [label: string, value: string][] = [
    ['Need you', String(rows.filter(({ attention }) => attention).length)],
    ['Open runs', `${rows.filter(({ state }) => !isFinal(state)).length} of ${rows.length}`],
    [`Tokens${share('outputTokens')}`, tokensOf(rows)],
    [`Cost${share('costUsd')}`, costOf(rows)],
  ];
  return <Figures figures={totals} />;
}

function Timeline({ rows }: { rows: RunRow[] }): VNode {
  const shown = rows.slice(0, TIMELINE_ROWS).toSorted((a, b) => a.firstSeen.localeCompare(b.firstSeen));
  const spans = shown.map((row) => ({
    row,
    from: Date.parse(row.firstSeen),
    to: row.endedAt ? Date.parse(row.endedAt) : Date.now(),
  }));
  const [start, end] = [spans[0]!.from, Math.max(...spans.map(({ to }) => to))];
  const percentOf = (length: number): string => `${(100 * length) / Math.max(end - start, 1)}%`;
  return (
    <Panel title="Timeline">
      <ol class="timeline">
        {spans.map(({ row, from, to }) => (
          <li key={row.runId}>
            <RunLink runId={row.runId} />
            <div class="track">
              <div
                class={`bar ${toneOf(row)}`}
                role="img"
                title={`${row.adapter}, ${statusOf(row)}: ${timeOf(from)} to ${timeOf(to)}`}
                style={{ left: percentOf(from - start), width: percentOf(to - from) }}
              />
            </div>
          </li>
        ))}
      </ol>
      <p class="axis muted">
        <span>{timeOf(start)}</span>
        {rows.length > shown.length && <span>the table's first {shown.length}</span>}
        <span>{timeOf(end)}</span>
      </p>
    </Panel>
  );
}

function Feed({ events }: { events: Envelope[] }): VNode {
  return (
    <Panel title="Events">
      <ol class="feed" tabIndex={0}>
        {events.toReversed().map((envelope) => {
          const [what, text] = describe(envelope);
          return (
            <li key={envelope.sequence} data-sequence={envelope.sequence}>
              <time class="muted">{timeOf(envelope.timestamp)}</time>{' '}
              <span class="id">{envelope.runId?.slice(0, 8)}</span> {what}{' '}
              <span class="muted">{text?.slice(0, FEED_CHARS)}</span>
            </li>
          );
        })}
      </ol>
    </Panel>
  );
}

export function Overview({ store: { board, marks, feed } }: { store: Store }): VNode {
  const rows = board.byUrgency();
  const needingAttention = rows.filter(({ attention }) => attention);
  if (rows.length === 0) {
    return (
      <section class="panel empty">
        <h2>No runs yet</h2>
        <p>Start a worker in this repository, and it appears here at once.</p>
        <code>crewd run {Object.keys(marks)[0] ?? 'ADAPTER'} "Explain this repository"</code>
      </section>
    );
  }
  return (
    <>
      {needingAttention.length > 0 && (
        <section class="calls" aria-label="Needs you">
          <h2>Needs you</h2>
          {needingAttention.map((row) => (
            <AttentionCard key={row.runId} row={row} marks={marks} />
          ))}
        </section>
      )}
      <Totals rows={rows} />
      <RunTable rows={rows} marks={marks} />
      <div class="pair">
        <Timeline rows={rows} />
        <Feed events={feed} />
      </div>
    </>
  );
}
