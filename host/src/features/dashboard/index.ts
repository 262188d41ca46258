import type { Feature } from '../../core/feature.js';
import { Dashboard } from './dashboard.js';
import { Previews } from './previews.js';

export { DaemonLink, DaemonLinks } from './daemon-links.js';

/** The page that shows the runs: read-only from the daemon, and with actions from `crewd ui`. */
export const DASHBOARD: Feature = { name: 'dashboard', services: [Previews, Dashboard] };
