// Landings and verifications in words, for commands and the inbox.
import { ACTIONS } from '@crewd/protocol';
import type { Action, Landing, Result } from '@crewd/protocol';
import { count, shortId } from '../../system/text.js';
import { isLanded } from './outcomes.js';

const NAMED_FILES = 20;

export function listFiles(files: string[]): string {
  const more = files.length - NAMED_FILES;
  return `${files.slice(0, NAMED_FILES).join(', ')}${more > 0 ? ` and ${more} more` : ''}`;
}

export function describeVerification(verification: Result<'verification/list'>['verifications'][number]): string {
  const { state, tree, reason, stale } = verification;
  return `${state} on tree ${shortId(tree)}${reason ? `: ${reason}` : ''}${stale ? '; stale, since its files have changed' : ''}`;
}

export function describeLanding({ state, onto, reason, commits, isChecked, attempt, maxAttempts }: Landing): string {
  const text: Record<Landing['state'], string> = {
    queued: `queued for ${onto}`,
    verifying: reason ? `waiting to move ${onto}` : `being checked on top of ${onto}`,
    sentBack: `sent back to its worker after attempt ${attempt} of ${maxAttempts}`,
    landed: `landed on ${onto} as ${count(commits.length, 'commit')}${isChecked ? '' : ', unchecked'}`,
    empty: `it has nothing new for ${onto}`,
    conflict: `did not land on ${onto}`,
    blocked: `did not land on ${onto}`,
    failed: `did not land on ${onto}`,
    cancelled: `taken out of the queue for ${onto}`,
  };
  return `${text[state]}${reason ? `${isLanded(state) ? ';' : ':'} ${reason}` : ''}`;
}

/** Lands an unsuccessful landing's work again, through its worker if that can mend it. */
export function retryOf({ runId, onto, state, log, squash, keep }: Landing): Action {
  return ACTIONS.land(runId, { onto, squash, keep, sendBack: state === 'conflict' || log !== null });
}
