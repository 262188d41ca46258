import { RpcError } from '@crewd/protocol';
import type { Decision } from '@crewd/protocol';
import { findByIdPrefix, withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { oneLine } from '../../core/commands/output.js';
import { shortId } from '../../system/text.js';
import { listDecisions } from '../pending-decisions.js';

function decide(invocation: Invocation, decision: Decision): Promise<number> {
  const reason = invocation.text('--reason');
  return withDaemon(invocation, async (client) => {
    // Matches the request's own id only. A run id could select a newer request than the one that the person read.
    const request = findByIdPrefix(
      await listDecisions(client),
      invocation.args[0]!,
      'approval, child request or violation',
    );
    const result = await request.decide(decision, reason);
    const verb = `${result.outcome === 'alreadyDecided' ? 'already ' : ''}${request.verbs[decision]}`;
    const wording = `${verb}: ${oneLine(request.subject, 200)}`;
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
