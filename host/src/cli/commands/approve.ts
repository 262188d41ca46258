import { CrewError, RpcError } from '@crewd/protocol';
import type { Decision, ResilientClient } from '@crewd/protocol';
import { findByIdPrefix, resolveRun, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { oneLine } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';
import { listDecisions } from '../pending-decisions.js';
import type { PendingDecision } from '../pending-decisions.js';

const SUBJECT_CHARS = 200;

/** Finds a request by the start of its id, or as the only open one of a run. */
async function findRequest(client: ResilientClient, given: string): Promise<PendingDecision> {
  const named = (await listDecisions(client)).filter(({ id }) => given !== '' && id.startsWith(given.toLowerCase()));
  const runId = await resolveRun(client, given).catch((error: unknown) => {
    if (error instanceof CrewError && (named.length > 0 || error.catalogueCode === 'not_found')) return undefined;
    throw error;
  });
  const open = runId === undefined ? [] : await listDecisions(client, { runId, pending: true });
  if (runId === undefined || (named.length > 0 && open.length === 0))
    return findByIdPrefix(named, given, 'run, approval, child request or violation');

  const candidates = [...open, ...named.filter(({ id }) => !open.some((each) => each.id === id))];
  if (candidates.length === 1) return candidates[0]!;
  if (candidates.length === 0)
    throw new CrewError(`run ${given} has no open request`, '`crewd inbox` lists what is open.', { code: 'not_found' });
  const list = candidates.map(({ id, subject }) => `\n  ${shortId(id)}  ${oneLine(subject, SUBJECT_CHARS)}`).join('');
  throw new CrewError(`"${given}" fits ${candidates.length} requests:${list}`, 'Give the id of one.', {
    code: 'ambiguous',
  });
}

function decide(invocation: Invocation, decision: Decision): Promise<number> {
  const reason = invocation.text('--reason');
  const isAlways = decision === 'approve' && invocation.has('--always');
  return withDaemon(invocation, async (client) => {
    const request = await findRequest(client, invocation.args[0]!);
    if (isAlways && !request.approveAlways) {
      const cause = `--always is only for an approval, and ${shortId(request.id)} is a ${request.label.toLowerCase()}`;
      throw new CrewError(cause, 'Approve it without --always.', { code: 'not_allowed' });
    }
    const result = await (isAlways ? request.approveAlways!(reason) : request.decide(decision, reason));
    const verb = `${result.outcome === 'alreadyDecided' ? 'already ' : ''}${request.verbs[decision]}`;
    const wording = `${verb}${isAlways ? ' for the rest of the run' : ''}: ${oneLine(request.subject, SUBJECT_CHARS)}`;
    if (result.outcome === 'decidedCallbackFailed') {
      const cause = 'the decision is stored, but has not reached the worker';
      return invocation.reportFailure(
        result,
        new RpcError('not_delivered', cause, `See \`crewd attach ${shortId(request.runId)}\`.`),
        wording,
      );
    }
    invocation.report(result, wording);
    return 0;
  });
}

export function approve(invocation: Invocation): Promise<number> {
  return decide(invocation, 'approve');
}

export function deny(invocation: Invocation): Promise<number> {
  return decide(invocation, 'deny');
}
