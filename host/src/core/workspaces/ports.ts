import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';
import { service } from '../../system/injection.js';
import { Records } from '../journal/records.js';

const BLOCK_PORTS = 10;
/** Below the ports that Linux and macOS hand out by themselves, and above those that servers use by default. */
const [FIRST_PORT, BLOCKS] = [20_000, 1_200];
const TRIES = 50;

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer().once('error', () => resolve(false));
    server.listen(port, '127.0.0.1', () => server.close(() => resolve(true)));
  });
}

/** Hands out blocks of free ports. The choice is random, because the daemons of other repositories choose too. */
@service()
export class Ports {
  private readonly held = new Set<number>();

  constructor(private readonly records: Records) {}

  /** Calls `work` with a block's first port, or with none if no block is free. A run keeps its block until it ends. */
  async lend<Value>(work: (port: number | undefined) => Promise<Value>): Promise<Value> {
    for (let tries = 0; tries < TRIES; tries++) {
      const first = FIRST_PORT + BLOCK_PORTS * randomInt(BLOCKS);
      if (this.held.has(first) || this.records.openRuns().some(({ port }) => port === first)) continue;
      this.held.add(first);
      try {
        const free = await Promise.all(Array.from({ length: BLOCK_PORTS }, (_, offset) => isFree(first + offset)));
        if (!free.includes(false)) return await work(first);
      } finally {
        this.held.delete(first);
      }
    }
    return work(undefined);
  }
}
