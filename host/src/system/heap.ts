import { setFlagsFromString } from 'node:v8';

/**
 * Left alone, V8 grows its young generation to 32 MB under any steady work, and lets tens of megabytes of garbage pile
 * up in the old one. `growthPercent` bounds that pile further, for more collections. Call it once the process has
 * started: after a flag has changed, on the command line too, Node compiles its own modules afresh.
 */
export function keepHeapSmall(growthPercent?: number): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--optimize-for-size');
  if (growthPercent !== undefined) setFlagsFromString(`--heap-growing-percent=${growthPercent}`);
}
