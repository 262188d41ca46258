import type { Feature } from '../../core/feature.js';

/** Restart, update and rollback. They are commands only, and add nothing to the daemon. */
export const RELEASES: Feature = { name: 'releases' };
