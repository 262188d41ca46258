import type { Feature } from '../../core/feature.js';
import { finishedEntries, OVERVIEW_PROJECTIONS } from './finished-work.js';
import { OverviewMethods } from './overview-methods.js';

export { select, workStateOf, summarize } from './summaries.js';

/** What each run did: its row in `crewd runs`, its log, and its finished work. */
export const OVERVIEW: Feature = {
  name: 'overview',
  services: [OverviewMethods],
  projections: OVERVIEW_PROJECTIONS,
  inboxEntries: finishedEntries,
};
