// The build writes link-validators.cjs beside this file, from the schemas.
import type { ValidateFunction } from 'ajv';

declare const validators: Record<string, ValidateFunction>;
export = validators;
