import { service } from '../../system/injection.js';
import type { JobKey } from '../jobs.js';

/**
 * The environments of the callers whose work is yet to be done. They hold secrets, so they are never stored: a restart
 * hands them to the next daemon, and a crash or a stop loses them.
 */
@service()
export class CallerEnvironments {
  readonly byJob = new Map<JobKey, Record<string, string>>();
}
