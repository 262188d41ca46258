import type { InboxItem } from '@crewd/protocol';
import { ageOf, inWords, labelOf, showHidden } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { Actions } from './actions.js';
import { useSettling } from './hooks.js';
import { linkToPlan } from './links.js';
import { Adapter, Place, RunLink } from './parts.js';
import type { Repository } from './repository.js';

const SHOWN_ITEMS = 10;

export interface Owed {
  repository: Repository;
  item: InboxItem;
}

const keyOf = ({ item }: Owed): string => `${item.kind}/${item.id}`;

function Card({ repository, item, isPaused }: Owed & { isPaused: boolean }): VNode {
  const { kind, runId, name, since, detail, wholeText = detail, actions = [] } = item;
  const row = repository.runs.get(runId);
  const plan = kind === 'plan' || kind === 'planTask' ? name!.split('/')[0] : undefined;
  return (
    <article class="call">
      <p class="line">
        {row && <RunLink runId={runId} />} <strong>{inWords(kind)}</strong>
        {row && <Adapter name={row.adapter} machine={row.machine} repository={repository} />}
        <Place repository={repository} />
        <span class="label">{plan ? <a href={linkToPlan(repository, plan)}>{labelOf(item)}</a> : labelOf(item)}</span>
        <span class="muted">{ageOf(since)}</span>
      </p>
      <p class={kind === 'approval' ? 'text request' : 'text'}>{showHidden(wholeText)}</p>
      <Actions repository={repository} actions={actions} draftKey={keyOf({ repository, item })} isPaused={isPaused} />
    </article>
  );
}

/** What waits for a person, oldest first, as `crewd inbox` lists it. */
export function Inbox({ owed }: { owed: Owed[] }): VNode | null {
  const [limit, setLimit] = useState(SHOWN_ITEMS);
  // A worker that is held up comes before work that only waits to be collected.
  const isAtRest = ({ item }: Owed): number =>
    Number(item.actions?.some(({ method }) => method === 'inbox/dismiss') ?? false);
  const sorted = owed.toSorted((a, b) => isAtRest(a) - isAtRest(b) || a.item.since.localeCompare(b.item.since));
  const isPaused = useSettling(sorted.map(keyOf));
  if (owed.length === 0) return null;
  return (
    <section class="calls" aria-label="Needs you" tabIndex={-1}>
      <h2>Needs you</h2>
      {sorted.slice(0, limit).map((each) => (
        <Card key={keyOf(each)} {...each} isPaused={isPaused} />
      ))}
      {owed.length > limit && (
        <button onClick={() => setLimit(limit * 4)}>Show more ({owed.length - limit} left)</button>
      )}
    </section>
  );
}
