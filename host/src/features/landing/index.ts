import type { Feature } from '../../core/feature.js';
import { MergeMethods } from './merge-methods.js';
import { reportEntries, Reports } from './reports.js';
import { LANDING_PROJECTIONS, REPORTS, VERIFICATIONS } from './tables.js';
import { Verifier } from './verifier.js';

export { Changes } from './changes.js';
export { Reports } from './reports.js';
export { latestReport, latestVerification, workspaceKey } from './tables.js';
export { Verifier } from './verifier.js';

/** Getting a worker's changes out: diffs, workers' reports, verification and merging. */
export const LANDING: Feature = {
  name: 'landing',
  services: [MergeMethods, Reports, Verifier],
  tables: [REPORTS, VERIFICATIONS],
  projections: LANDING_PROJECTIONS,
  inboxEntries: reportEntries,
};
