import type { AdapterCapabilities } from '@crewd/protocol/plugin';
import type { Stage } from '../stage/stage.js';

/** One claim about an adapter, and how to try it. It knows no vendor. */
export interface Scenario {
  name: string;
  /** Raise it with any change to what the vendor is sent, so that older recordings are skipped and not failed. */
  revision: number;
  /** The most that those capabilities can be after a fail. A scenario without this is core. */
  downgrades?: Partial<AdapterCapabilities>;
  /** Whether its prompts make any model do what the script does. */
  suitsRealModel?: boolean;
  /** It stops or kills its daemon, so no other scenario runs beside it. */
  endsDaemon?: boolean;
  /** The vendor is not told to trust the repository. */
  isUntrusted?: boolean;
  /** The name of the adapter's set-up that it runs in. Such a scenario runs live only, and lowers no capability. */
  setup?: string;
  /** Resolves with what it showed, and rejects with what went wrong. */
  run(stage: Stage): Promise<string>;
}

/** For a reply that the model never gives. */
export const NEVER: Promise<never> = new Promise(() => undefined);

/** Vendors trim, wrap and indent. */
export function squeezed(text: string): string {
  return text.replace(/\s+/g, ' ').trim();
}
