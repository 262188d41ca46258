import type { Feature } from '../../core/feature.js';

export const COST: Feature = { name: 'cost' };
