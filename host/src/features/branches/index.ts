import type { Feature } from '../../core/feature.js';
import { Branches } from './branches.js';
import { PullRequests } from './pull-requests.js';
import { BRANCH_PROJECTIONS, BRANCH_TABLE, mergedEntries } from './tables.js';

export { BRANCH_TABLE } from './tables.js';

/** A run's work as a branch of its own, and as a pull request. */
export const BRANCHES: Feature = {
  name: 'branches',
  services: [Branches, PullRequests],
  tables: [BRANCH_TABLE],
  projections: BRANCH_PROJECTIONS,
  inboxEntries: mergedEntries,
};
