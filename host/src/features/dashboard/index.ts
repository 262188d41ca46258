import type { Feature } from '../../core/feature.js';
import { Dashboard } from './dashboard.js';

/** A read-only page that shows the runs. */
export const DASHBOARD: Feature = { name: 'dashboard', services: [Dashboard] };
