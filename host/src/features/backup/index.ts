import type { Feature } from '../../core/feature.js';
import { Rescuer } from './rescuer.js';

export { checkJournal, requireAdoptable } from './journal-check.js';

/** Backing the records up, restoring, exporting and checking them. */
export const BACKUP: Feature = { name: 'backup', services: [Rescuer] };
