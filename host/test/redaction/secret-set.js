import * as common from './common-secrets.js';
import * as varied from './varied-secrets.js';

export const SECRETS = [...common.SECRETS, ...varied.SECRETS];
export const HARMLESS = [...common.HARMLESS, ...varied.HARMLESS];
