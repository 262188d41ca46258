import * as fc from 'fast-check';

/** Checks a property with a fixed seed. To explore, set `FUZZ_SEED`, and `FUZZ_SCALE` to multiply the runs. */
export function holds(numRuns, ...property) {
  const { FUZZ_SEED = 1, FUZZ_SCALE = 1 } = process.env;
  fc.assert(fc.property(...property), { seed: Number(FUZZ_SEED), numRuns: numRuns * Number(FUZZ_SCALE) });
}

export const textOf = (units, maxLength = 12) => fc.string({ unit: fc.constantFrom(...units), maxLength, size: 'max' });

export const SIZES = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });

export function cut(bytes, sizes) {
  const chunks = [];
  for (let at = 0; at < bytes.length;) chunks.push(bytes.subarray(at, (at += sizes[chunks.length % sizes.length])));
  return chunks;
}
