import { ageOf, labelOf } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { useKept } from './hooks.js';
import { Adapter, Amount, nameAmong, Panel, Place, RunLink, State, workOf } from './parts.js';
import { useStore } from './store.js';
import type { Found } from './store.js';
import { costOf, tokensOf } from './wording.js';

const PAGE_ROWS = 25;
const COLUMNS = ['Run', 'State', 'Adapter', 'Model', 'Title', 'Age', 'Tokens', 'Cost'];

export function RunTable({ rows }: { rows: Found[] }): VNode {
  const { repositories } = useStore();
  const [filter, setFilter] = useKept('filter', '');
  const [limit, setLimit] = useKept('rows', PAGE_ROWS);
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const matches = ({ repository, row }: Found): boolean => {
    const { runId, status, adapter, note, details } = row;
    const shown = [runId.slice(0, 8), status, workOf(row), adapter, details.model ?? 'default', labelOf(row), note];
    const text = [...shown, nameAmong(repositories, repository)].join(' ').toLowerCase();
    return words.every((word) => text.includes(word) || runId === word);
  };
  const found = words.length > 0 ? rows.filter(matches) : rows;
  return (
    <Panel title="Runs">
      <input
        type="search"
        id="filter"
        aria-label="Filter the runs"
        placeholder="Filter"
        value={filter}
        onInput={({ currentTarget }) => setFilter(currentTarget.value)}
      />
      <table class="runs">
        <thead>
          <tr>
            {COLUMNS.map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {found.slice(0, limit).map(({ repository, row }) => (
            <tr key={row.runId}>
              <td>
                <RunLink runId={row.runId} />
              </td>
              <td>
                <State text={row.status} />
                {row.work && <State text={workOf(row)!} />}
              </td>
              <td>
                <Adapter name={row.adapter} machine={row.machine} repository={repository} />
              </td>
              <td class="model muted" data-label="Model" title={row.details.model ?? undefined}>
                {row.details.model ?? 'default'}
              </td>
              <td class="prompt" title={[labelOf(row), row.note ?? []].flat().join('\n')}>
                <Place repository={repository} />
                {labelOf(row)}
                {row.note && <span class="note muted">{row.note}</span>}
              </td>
              <td data-label="Age">{ageOf(row.createdAt)}</td>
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
        <button id="more" onClick={() => setLimit(limit * 2)}>
          Show more ({found.length - limit} left)
        </button>
      )}
    </Panel>
  );
}
