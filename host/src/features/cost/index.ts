import type { Feature } from '../../core/feature.js';
import { CostReport } from './cost-report.js';
import { Prices } from './prices.js';

/** Estimates what a vendor does not state, and sums what runs have spent. */
export const COST: Feature = { name: 'cost', services: [Prices, CostReport] };
