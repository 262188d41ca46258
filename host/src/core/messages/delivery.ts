import { isFinal } from '@crewd/protocol';
import type { Message, Result } from '@crewd/protocol';

/** Whether a message did not reach its worker, or may not have. */
export function isUndelivered(state: Message['deliveryState'] | null | undefined): boolean {
  return state === 'failed' || state === 'unknown';
}

/** Whether a wait has its answer, or never will. */
export function isWaitOver({
  outcome,
  state,
  deliveryState,
}: Pick<Result<'run/wait'>, 'outcome' | 'state' | 'deliveryState'>): boolean {
  return outcome !== null || isFinal(state) || isUndelivered(deliveryState);
}
