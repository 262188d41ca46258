import type { Placement } from '@crewd/protocol/plugin';
import { call } from './api.js';
import type { PaneInfo } from './api.js';

/** The least that is worth watching a worker in. */
const MIN_COLUMNS = 40;
const MIN_ROWS = 20;
/** Allows for a border on each side of a pane. */
const BORDERS = 2;

export interface Spot {
  placement: Placement;
  /** The pane to split. */
  target?: PaneInfo;
}

/** Workers stack up in one column beside the caller, and get tabs of their own when that is full. */
export async function chooseSpot(socket: string, caller: PaneInfo | undefined): Promise<Spot> {
  if (!caller) return { placement: 'tab' };
  const { layout } = await call(socket, 'pane.layout', { pane_id: caller.pane_id });
  const { panes } = await call(socket, 'pane.list', { workspace_id: caller.workspace_id });
  const workers = new Map(panes.filter(({ tokens }) => tokens?.crew_run).map((pane) => [pane.pane_id, pane]));
  const [tallest] = layout.panes
    .filter(({ pane_id }) => workers.has(pane_id))
    .toSorted((a, b) => b.rect.height - a.rect.height);
  if (tallest) {
    const isTall = tallest.rect.height >= 2 * (MIN_ROWS + BORDERS);
    return isTall ? { placement: 'splitDown', target: workers.get(tallest.pane_id) } : { placement: 'tab' };
  }
  const { width = 0, height = 0 } = layout.panes.find(({ pane_id }) => pane_id === caller.pane_id)?.rect ?? {};
  const hasRoom = width >= 2 * (MIN_COLUMNS + BORDERS) && height >= MIN_ROWS + BORDERS;
  return hasRoom ? { placement: 'splitRight', target: caller } : { placement: 'tab' };
}
