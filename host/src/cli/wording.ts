import { commandsFor, needsNewMessage } from '@crewd/protocol';
import type { Attention, Envelope, Usage } from '@crewd/protocol';
import { hanging, oneLine } from '../core/commands/output.js';
import { eitherCommand } from '../system/text.js';

const DETAIL_CHARS = 100;

export function describeUsage({ inputTokens, cachedInputTokens, outputTokens, costUsd }: Usage): string {
  if (inputTokens === null && outputTokens === null) return 'not reported';
  const cached = cachedInputTokens ? ` (${cachedInputTokens} cached)` : '';
  const cost = costUsd === null ? '' : `, $${costUsd.toFixed(4)}`;
  return `${inputTokens ?? '?'} tokens in${cached}, ${outputTokens ?? '?'} out${cost}`;
}

/** Names the commands that resolve a run's attention. */
export function remedyFor(runId: string, attention: Attention): string {
  const commands = eitherCommand(commandsFor(runId, attention));
  return needsNewMessage(attention) ? `${commands} tries again` : commands;
}

/** Formats an event as a progress line. Returns undefined for an event that is not shown. */
export function describeEvent({ event }: Envelope): string | undefined {
  switch (event.type) {
    case 'runEvent':
      return event.payload.state === 'working' ? 'working' : undefined;
    case 'machineEvent':
      return oneLine(
        event.payload.reason ? `${event.payload.reason}; still waiting` : `${event.payload.machine} is back`,
        DETAIL_CHARS,
      );
    case 'queueEvent':
      return `queued: ${event.payload.queued.reason}`;
    case 'adapterToolEvent': {
      const { name, ok, detail, summary } = event.payload;
      if (ok) return undefined;
      return oneLine(summary ?? `${ok === false ? `${name} failed:` : name} ${detail ?? ''}`, DETAIL_CHARS);
    }
    case 'approvalEvent': {
      const { decidedBy, decision, reason } = event.payload;
      if (decidedBy !== 'rule') return undefined;
      return oneLine(decision === 'approve' ? `approved: ${reason}` : 'denied, as --on-approval says', DETAIL_CHARS);
    }
    case 'messageEvent': {
      const { direction, kind, payload, sender } = event.payload.message ?? {};
      if (direction === 'toLeader') return kind === 'question' ? undefined : hanging(`says: ${payload}`, 8);
      return sender === 'worker' ? oneLine(`from a peer: ${payload}`, DETAIL_CHARS) : undefined;
    }
    case 'reportFiled':
      return oneLine(`reports, unverified: ${event.payload.report.summary}`, DETAIL_CHARS);
    case 'briefAdopted':
      return `adopted revision ${event.payload.revision} of its brief`;
    case 'adapterNestedWorkerEvent':
      return 'started a subagent';
    case 'adapterProtocolHealthEvent':
      return event.payload.healthy ? undefined : `trouble reading the worker: ${event.payload.detail}`;
    case 'workspaceEvent': {
      const { step } = event.payload;
      return (
        step &&
        oneLine(
          `prepare ${step.name}${step.optional && !step.ok ? ' (optional, so the run goes on)' : ''}: ${step.detail ?? (step.isCached ? 'copied from the cache' : 'done')}`,
          DETAIL_CHARS,
        )
      );
    }
    case 'workerTimeout': {
      const { kind, sinceMs } = event.payload;
      return `${kind === 'total' ? 'at work' : 'silent'} for ${Math.round(sinceMs / 1000)} s; it goes on`;
    }
    case 'paneDowngraded':
      return `no pane: ${event.payload.reason}`;
    default:
      return undefined;
  }
}

export const NO_RUNS = 'No runs yet. Start one with `crewd run <adapter> "<prompt>"`.';
