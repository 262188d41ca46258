import type { Run } from '@crewd/protocol';
import type { PaneStatus } from '@crewd/protocol/plugin';

export function paneStatusOf({ runId, adapter, state, attention }: Run, isLive: boolean): PaneStatus {
  const title = `${adapter} ${runId.slice(0, 8)} ${state}${attention ? ` (needs you: ${attention.kind})` : ''}`;
  return { runId, adapter, state, attention: attention?.kind ?? null, title, isLive };
}
