import { setFlagsFromString } from 'node:v8';

/**
 * Keeps V8's young generation at the size it has, where any steady work would grow it to 32 MB. Call it once the
 * process has started: after a flag has changed, on the command line too, Node compiles its own modules afresh.
 */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
}
