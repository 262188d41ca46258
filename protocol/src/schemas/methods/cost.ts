export const COST_METHODS = {};
