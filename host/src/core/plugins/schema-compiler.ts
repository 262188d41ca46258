import { Ajv } from 'ajv';
import type { ValidateFunction } from 'ajv';

/**
 * Compiles a plugin's own schema. Import this file lazily: ajv takes a tenth of a second to load, and few runs need it.
 */
export function compileSchema(schema: Record<string, unknown>): ValidateFunction {
  return new Ajv({ verbose: true, logger: false }).compile(schema);
}
