import type { Feature } from '../../core/feature.js';

export const OVERVIEW: Feature = { name: 'overview' };
