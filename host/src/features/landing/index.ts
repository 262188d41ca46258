import type { Feature } from '../../core/feature.js';
import { Checks } from './checks.js';
import { LandingMethods } from './landing-methods.js';
import { landingEntries } from './landings.js';
import { MergeMethods } from './merge-methods.js';
import { LandingQueue } from './queue.js';
import { reportEntries, Reports } from './reports.js';
import { LANDING_PROJECTIONS, LANDINGS, REPORTS, VERIFICATIONS } from './tables.js';
import { Verifier } from './verifier.js';

export { WRITING } from './applying.js';
export { findCheckoutOf, moveBranch } from './branch-move.js';
export { Changes } from './changes.js';
export { settleWrites, writeCheckout } from './checkout-write.js';
export { verifyCommandOf } from './checks.js';
export { LandingMethods, requireMayLand } from './landing-methods.js';
export { requireWholeWork } from './obstacles.js';
export { isLanded } from './outcomes.js';
export { Reports } from './reports.js';
export { sendBackText } from './send-back.js';
export {
  LANDINGS,
  latestReport,
  latestVerification,
  REPORTS,
  verdictOn,
  VERIFICATIONS,
  workspaceKey,
} from './tables.js';
export { Verifier } from './verifier.js';
export { listFiles } from './wording.js';
export { Work } from './work.js';
export { WorkspaceMove } from './workspace-move.js';

/** Getting a worker's changes out: diffs, workers' reports, verification, merging and the merge queue. */
export const LANDING: Feature = {
  name: 'landing',
  services: [MergeMethods, Reports, Checks, Verifier, LandingMethods, LandingQueue],
  tables: [REPORTS, VERIFICATIONS, LANDINGS],
  projections: LANDING_PROJECTIONS,
  inboxEntries: (records, config) => [...reportEntries(records, config), ...landingEntries(records)],
};
