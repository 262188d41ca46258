import { setTimeout as sleep } from 'node:timers/promises';
import { connectIfRunning, ResilientClient } from '@crewd/protocol';
import type { CrewClient, Envelope, RuntimePaths } from '@crewd/protocol';
import { credentialsFor, startOrConnect } from './daemon-client.js';

const RETRY_MS = 200;
const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

export interface Watcher {
  onEvent(envelope: Envelope): void;
  /** The daemon has gone, or is back. */
  onDaemon(isThere: boolean): void;
}

/** Gives every event once, from the first on, until a signal comes or nobody reads the output. */
export async function watchJournal(paths: RuntimePaths, watcher: Watcher): Promise<never> {
  for (const signal of ENDING_SIGNALS) process.once(signal, () => process.exit(0));
  process.stdout.once('error', () => process.exit());
  const credentials = credentialsFor('display');
  // Only the first is started: watching must not undo a `crewd stop`.
  let open = (): Promise<CrewClient> => startOrConnect(paths, credentials);
  const client = new ResilientClient(() => open());
  await client.subscribe(0, (envelope) => watcher.onEvent(envelope));
  open = async (): Promise<CrewClient> => {
    watcher.onDaemon(false);
    let next: CrewClient | undefined;
    while (!(next = await connectIfRunning(paths, credentials))) await sleep(RETRY_MS);
    watcher.onDaemon(true);
    return next;
  };
  for (;;) await (await client.connection()).closed;
}
