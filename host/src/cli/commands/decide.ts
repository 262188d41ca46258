import { CrewError } from '@crewd/protocol';
import type { Approval, Decision, ResilientClient } from '@crewd/protocol';
import { collect, withDaemon, withRun } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { oneLine, shortId, tell } from '../output.js';

export function finish(invocation: Invocation): Promise<void> {
  const outcome = invocation.has('--failed') ? 'failed' : 'succeeded';
  return withRun(invocation, async (client, runId) => {
    const result = await client.call('run/finish', { runId, outcome });
    invocation.report(result, `run ${shortId(runId)} ${result.state}`);
  });
}

export function cancel(invocation: Invocation): Promise<void> {
  const scope = invocation.choice('--scope', ['turn', 'worker', 'subtree']);
  return withRun(invocation, async (client, runId) => {
    const result = await client.call('run/cancel', { runId, scope });
    invocation.report(result, `run ${shortId(runId)} ${result.state}`);
  });
}

/** Never by its run's id: that could approve a newer request than the one which the person read. */
async function resolveApproval(client: ResilientClient, given: string): Promise<Approval> {
  const approvals = await collect(
    (cursor) => client.call('approval/list', { cursor }),
    (page) => page.approvals,
  );
  const matches = approvals.filter(({ approvalId }) => given !== '' && approvalId.startsWith(given.toLowerCase()));
  if (matches.length === 1) return matches[0]!;
  if (matches.length > 1)
    throw new CrewError(`"${given}" is the start of several approval ids`, 'Give more of the id.');
  throw new CrewError(`no approval's id starts with "${given}"`, "`crewd show <run>` lists a run's open approvals.");
}

function decide(invocation: Invocation, decision: Decision): Promise<number> {
  const reason = invocation.text('--reason');
  return withDaemon(invocation, async (client) => {
    const { approvalId, runId, action, arguments: details } = await resolveApproval(client, invocation.args[0]!);
    const result = await client.call('approval/decide', { approvalId, decision, reason });
    const verb = `${result.outcome === 'alreadyDecided' ? 'already ' : ''}${decision === 'approve' ? 'approved' : 'denied'}`;
    invocation.report(result, `${verb}: ${oneLine(`${action} ${details}`, 200)}`);
    if (result.outcome !== 'decidedCallbackFailed') return 0;
    tell(
      `crewd: the decision is stored, but has not reached the worker. See \`crewd attach ${shortId(runId)}\`.`,
      'red',
    );
    return 1;
  });
}

export function approve(invocation: Invocation): Promise<number> {
  return decide(invocation, 'approve');
}

export function deny(invocation: Invocation): Promise<number> {
  return decide(invocation, 'deny');
}
