import type { RunRow } from '@crewd/protocol';
import { ageOf, labelOf, statusOf } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Snapshot } from './api.js';
import { Adapter, Amount, Panel, RunLink, State } from './parts.js';
import { costOf, tokensOf } from './wording.js';

const PAGE_ROWS = 25;
const COLUMNS = ['Run', 'State', 'Adapter', 'Model', 'Title', 'Age', 'Tokens', 'Cost'];

function matches(row: RunRow, filter: string): boolean {
  return [row.runId, statusOf(row), row.adapter, row.model, labelOf(row), row.prompt]
    .join(' ')
    .toLowerCase()
    .includes(filter.trim().toLowerCase());
}

export function RunTable({ rows, marks }: { rows: RunRow[]; marks: Snapshot['marks'] }): VNode {
  const [filter, setFilter] = useState('');
  const [limit, setLimit] = useState(PAGE_ROWS);
  const found = rows.filter((row) => matches(row, filter));
  return (
    <Panel title="Runs">
      <input
        type="search"
        aria-label="Filter the runs"
        placeholder="Filter"
        value={filter}
        onInput={({ currentTarget }) => setFilter(currentTarget.value)}
      />
      <table>
        <thead>
          <tr>
            {COLUMNS.map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {found.slice(0, limit).map((row) => (
            <tr key={row.runId}>
              <td>
                <RunLink runId={row.runId} />
              </td>
              <td>
                <State row={row} />
              </td>
              <td>
                <Adapter row={row} marks={marks} />
              </td>
              <td class="model muted" data-label="Model" title={row.model ?? undefined}>
                {row.model ?? 'default'}
              </td>
              <td class="prompt" title={row.prompt}>
                {labelOf(row)}
              </td>
              <td data-label="Age">{ageOf(row.firstSeen)}</td>
              <td data-label="Tokens">
                <Amount text={tokensOf([row])} />
              </td>
              <td data-label="Cost">
                <Amount text={costOf([row])} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {found.length === 0 && <p class="muted">No run matches.</p>}
      {found.length > limit && (
        <button onClick={() => setLimit(limit * 2)}>Show more ({found.length - limit} left)</button>
      )}
    </Panel>
  );
}
