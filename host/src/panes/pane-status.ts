import type { Run } from '@crewd/protocol';
import type { PaneStatus } from '@crewd/protocol/plugin';

export function paneStatusOf({ runId, adapter, state, attention }: Run, isLive: boolean): PaneStatus {
  const title = `${adapter} ${runId.slice(0, 8)} ${state}${attention ? ` (needs you: ${attention.kind})` : ''}`;
  // Released displays know a closed list of kinds.
  const kind = attention?.kind === 'refused' ? 'stalled' : (attention?.kind ?? null);
  return { runId, adapter, state, attention: kind, title, isLive };
}
