import type { Landing } from '@crewd/protocol';

/** Whether work is on its branch, or had nothing to add to it. */
export function isLanded(state: Landing['state']): boolean {
  return state === 'landed' || state === 'empty';
}
