import type { Action } from '@crewd/protocol';
import { action, ACTIONS, ageOf, labelOf } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { Actions } from './actions.js';
import { Changes } from './changes.js';
import { Conversation } from './conversation.js';
import { Inbox } from './inbox.js';
import { linkToComparison } from './links.js';
import { Adapter, Figures, Panel, Place, State, workOf } from './parts.js';
import { useStore } from './store.js';
import type { Found } from './store.js';
import { TerminalPanel } from './terminal-panel.js';
import { costOf, tokensOf } from './wording.js';

/** What can be done with a run as a whole, as it stands. */
function actionsOn({ row: { runId, leaseId, state, status, work, hasWorkspace, details } }: Found): Action[] {
  const [isOpen, isBusy] = [details.completedAt === null, status === 'working' || status === 'starting'];
  const hasWork = hasWorkspace && !isBusy && work !== 'landing';
  return [
    isOpen && state !== 'queued' ? ACTIONS.attach(runId) : [],
    hasWork && work !== 'unchanged' && work !== 'landed'
      ? [ACTIONS.verify(runId, true), ACTIONS.land(runId), ACTIONS.land(runId, { sendBack: true })]
      : [],
    work === 'landing' ? action('Stop landing', 'landing/cancel', { runId }) : [],
    hasWork ? ACTIONS.release(runId, leaseId!, isOpen ? [runId] : []) : [],
    status === 'working' ? action('Interrupt', 'run/cancel', { runId, scope: 'turn' }) : [],
    isOpen && status === 'done' ? action('Finish', 'run/finish', { runId }) : [],
    isOpen ? ACTIONS.cancel(runId) : [],
  ].flat();
}

function messagesTo({ row: { runId, adapter, state, status, details } }: Found): Action[] {
  if (details.completedAt !== null) return details.turns > 0 ? [ACTIONS.continue(runId, adapter)] : [];
  const steer = action('Steer', 'message/send', { runId, kind: 'steer' }, { input: 'payload' });
  return state === 'queued' ? [] : [ACTIONS.send(runId), ...(status === 'working' ? [steer] : [])];
}

export function RunView({ hasTerminal, ...found }: Found & { hasTerminal: boolean }): VNode {
  const { repository, row } = found;
  const { runId, taskId, leaseId, status, note, details } = row;
  const { canAct } = useStore();
  const figures: [label: string, value: string][] = [
    ['Model', details.model ?? 'default'],
    ['Age', ageOf(row.createdAt)],
    ['Tokens', tokensOf([row])],
    ['Cost', costOf([row])],
  ];
  // The buttons below do all that the item for finished work offers.
  const items = repository.inbox.filter((item) => item.runId === runId && !(canAct && item.kind === 'work'));
  const hasRivals = [...repository.runs.values()].some(
    (other) => other.taskId === taskId && other.leaseId && other.leaseId !== leaseId,
  );
  const work = workOf(row);
  return (
    <>
      <h2 class="line run-title">
        Run <span class="id">{runId.slice(0, 8)}</span>{' '}
        <Adapter name={row.adapter} machine={row.machine} repository={repository} /> <State text={status} />{' '}
        {work && <State text={work} />}
        {row.hasWorkspace === false && work !== 'released' && <State text="released" />}
        <Place repository={repository} />
      </h2>
      {labelOf(row) && <p class="muted label">{labelOf(row)}</p>}
      {note && status !== 'needs you' && <p class="text">{note}</p>}
      {hasRivals && (
        <p>
          <a href={linkToComparison(repository, taskId)}>Compare the work on its task</a>
        </p>
      )}
      {canAct && <Actions repository={repository} actions={actionsOn(found)} draftKey={`run/${runId}`} />}
      <Inbox owed={items.map((item) => ({ repository, item }))} />
      {hasTerminal && canAct && <TerminalPanel {...found} />}
      <Figures figures={figures} />
      <div class="pair">
        <Panel title="Conversation">
          <Conversation {...found} />
          {canAct && <Actions repository={repository} actions={messagesTo(found)} draftKey={`message/${runId}`} />}
        </Panel>
        <Changes {...found} />
      </div>
    </>
  );
}
