import { setFlagsFromString } from 'node:v8';

/**
 * Makes V8 collect garbage sooner. By default it grows its young generation to 32 MB under any steady work, and keeps
 * tens of megabytes of garbage in the old one. `growthPercent` lowers that further, at the cost of more collections.
 *
 * Call it after startup: once a flag has changed, even on the command line, Node recompiles its own modules.
 */
export function keepHeapSmall(growthPercent?: number): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--optimize-for-size');
  if (growthPercent !== undefined) setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
}
