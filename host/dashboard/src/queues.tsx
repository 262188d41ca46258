// The lists of plans and of landings.
import { action, ageOf, inWords, labelOf } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { Actions } from './actions.js';
import { linkToPlan } from './links.js';
import { Panel, Place, RunLink, State } from './parts.js';
import { useStore } from './store.js';
import { landingStateOf } from './wording.js';

const ENDED_PLANS = 5;

export function Plans(): VNode | null {
  const all = useStore()
    .repositories.flatMap((repository) => repository.plans.map((plan) => ({ repository, plan })))
    .toSorted((a, b) => b.plan.resumedAt.localeCompare(a.plan.resumedAt));
  const shown = [
    ...all.filter(({ plan }) => !plan.endedAt),
    ...all.filter(({ plan }) => plan.endedAt).slice(0, ENDED_PLANS),
  ];
  if (shown.length === 0) return null;
  return (
    <Panel title="Plans">
      <ol class="list">
        {shown.map(({ repository, plan: { planId, name, state, onto, resumedAt } }) => (
          <li key={planId} class="line">
            <a href={linkToPlan(repository, name)}>{name}</a> <State text={inWords(state)} />{' '}
            <Place repository={repository} />
            <span class="label muted">onto {onto}</span> <span class="muted">{ageOf(resumedAt)}</span>
          </li>
        ))}
      </ol>
    </Panel>
  );
}

export function LandingQueue(): VNode | null {
  const { repositories, canAct } = useStore();
  const queued = repositories.flatMap((repository) =>
    repository.landings
      .toSorted((a, b) => a.queuedAt.localeCompare(b.queuedAt))
      .map((landing) => ({ repository, landing })),
  );
  if (queued.length === 0) return null;
  return (
    <Panel title="Landing queue">
      <ol class="list">
        {queued.map(({ repository, landing }) => {
          const { landingId, runId, onto, reason } = landing;
          return (
            <li key={landingId} class="line">
              <RunLink runId={runId} /> <State text={landingStateOf(landing)} /> <Place repository={repository} />
              <span class="label">
                {labelOf(repository.runs.get(runId) ?? {})}{' '}
                <span class="muted">
                  onto {onto}
                  {reason && `: ${reason}`}
                </span>
              </span>
              {canAct && (
                <Actions
                  repository={repository}
                  actions={[action('Stop landing', 'landing/cancel', { runId })]}
                  draftKey={landingId}
                />
              )}
            </li>
          );
        })}
      </ol>
    </Panel>
  );
}
