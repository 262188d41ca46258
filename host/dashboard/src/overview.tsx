import type { VNode } from 'preact';
import type { Row } from './api.js';
import { Inbox } from './inbox.js';
import { Advice, Figures, Panel, RunLink, toneOf } from './parts.js';
import { LandingQueue, Plans } from './queues.js';
import { RunTable } from './run-table.js';
import { StartForm } from './start-form.js';
import { useStore } from './store.js';
import { costOf, describe, timeOf, tokensOf } from './wording.js';

const TIMELINE_ROWS = 12;
const FEED_EVENTS = 100;
const FEED_CHARS = 200;

function Totals({ rows, owed }: { rows: Row[]; owed: number }): VNode {
  const share = (isKnown: (row: Row) => boolean): string => {
    const count = rows.filter(isKnown).length;
    return count > 0 && count < rows.length ? `, from ${count} of ${rows.length} runs` : '';
  };
  const totals: [label: string, value: string][] = [
    ['Need you', String(owed)],
    ['Open runs', `${rows.filter(({ details }) => details.completedAt === null).length} of ${rows.length}`],
    [`Tokens${share(({ details }) => details.usage.outputTokens !== null)}`, tokensOf(rows)],
    [`Cost${share(({ cost }) => cost !== null)}`, costOf(rows)],
  ];
  return <Figures figures={totals} />;
}

function Timeline({ rows }: { rows: Row[] }): VNode {
  const shown = rows.slice(0, TIMELINE_ROWS).toSorted((a, b) => a.createdAt.localeCompare(b.createdAt));
  const spans = shown.map((row) => ({
    row,
    from: Date.parse(row.createdAt),
    to: row.details.completedAt ? Date.parse(row.details.completedAt) : Date.now(),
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
                class={`bar ${toneOf(row.status)}`}
                role="img"
                title={`${row.adapter}, ${row.status}: ${timeOf(from)} to ${timeOf(to)}`}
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

function Feed(): VNode {
  const events = useStore()
    .repositories.flatMap(({ feed }) => feed)
    .toSorted((a, b) => a.timestamp.localeCompare(b.timestamp));
  return (
    <Panel title="Events">
      <ol class="feed" tabIndex={0}>
        {events
          .slice(-FEED_EVENTS)
          .toReversed()
          .map((envelope) => {
            const [what, text] = describe(envelope)!;
            return (
              <li key={`${envelope.projectId}/${envelope.sequence}`} data-sequence={envelope.sequence}>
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

export function Overview(): VNode {
  const { repositories, canAct, rows: found } = useStore();
  const rows = found.map(({ row }) => row);
  const owed = repositories.flatMap((repository) => repository.inbox.map((item) => ({ repository, item })));
  const example = `crewd run ${repositories[0]?.adapters[0]?.name ?? 'ADAPTER'} "Explain this repository"`;
  return (
    <>
      <Inbox owed={owed} />
      {rows.length > 0 && <Totals rows={rows} owed={owed.length} />}
      {canAct && repositories.length > 0 && <StartForm />}
      <Plans />
      <LandingQueue />
      {rows.length === 0 ? (
        <section class="panel empty">
          <h2>No runs yet</h2>
          <p>Start a worker in {canAct ? 'a' : 'this'} repository, and it appears here at once.</p>
          <Advice text={`\`${example}\``} />
        </section>
      ) : (
        <>
          <RunTable rows={found} />
          <div class="pair">
            <Timeline rows={rows} />
            <Feed />
          </div>
        </>
      )}
    </>
  );
}
