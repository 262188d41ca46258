import type { Result } from '@crewd/protocol';
import { ACTIONS } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { Actions } from './actions.js';
import { Changes } from './changes.js';
import { useRead } from './hooks.js';
import { Markdown } from './markdown.js';
import { Adapter, Place, RunLink, State, workOf } from './parts.js';
import type { Repository } from './repository.js';
import { describeChange, describePlanCost } from './wording.js';

/** A task's candidates side by side. */
export function CompareView({ repository, taskId }: { repository: Repository; taskId: string }): VNode {
  const { value, problem } = useRead<Result<'task/compare'>>(repository, `tasks/${taskId}/compare`, repository.version);
  if (!value) return <p>{problem ? `The task cannot be read: ${problem}.` : 'Reading the task…'}</p>;
  const isThere = (runId: string): boolean => repository.runs.get(runId)?.hasWorkspace === true;
  const isUndecided = value.candidates.filter(({ runId }) => isThere(runId)).length > 1;
  return (
    <>
      <h2 class="line run-title">
        Candidates <Place repository={repository} />
      </h2>
      <p class="muted label">{value.title}</p>
      <div class="candidates">
        {value.candidates.map((candidate) => {
          const { runId, adapter, status, answer, note, verification, cost, seconds } = candidate;
          const [row, work] = [repository.runs.get(runId), workOf(candidate)];
          const facts = {
            Change: describeChange(candidate),
            Check: verification ?? 'not run',
            Cost: describePlanCost(cost),
            Time: `${seconds} s`,
          };
          return (
            <article key={runId} class="candidate" aria-label={adapter}>
              <div class="panel">
                <p class="line">
                  <RunLink runId={runId} /> <Adapter name={adapter} repository={repository} /> <State text={status} />
                  {(work === 'landed' || work === 'released') && <State text={work} />}
                </p>
                <dl class="facts">
                  {Object.entries(facts).map(([label, fact]) => (
                    <div key={label}>
                      <dt>{label}</dt>
                      <dd>{label === 'Check' ? <State text={fact} /> : fact}</dd>
                    </div>
                  ))}
                </dl>
                {answer === null ? <p class="muted">{note ?? 'It has not answered.'}</p> : <Markdown text={answer} />}
                <Actions
                  repository={repository}
                  actions={isUndecided && isThere(runId) && status === 'done' ? [ACTIONS.pick(runId)] : []}
                  draftKey={`pick/${runId}`}
                />
              </div>
              {row && <Changes repository={repository} row={row} />}
            </article>
          );
        })}
      </div>
    </>
  );
}
