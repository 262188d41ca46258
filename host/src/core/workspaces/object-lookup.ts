// Resolves names to object ids through one `git cat-file` for each checkout. A landing asks dozens of such questions in a
// row, and starting git for each would take most of its time.
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import type { Readable, Writable } from 'node:stream';

/** A process is dropped this soon, so that it holds no pack that has been deleted and no config that has changed. */
const IDLE_MS = 100;
const LIFETIME_MS = 2_000;

/** Null for a name that stands for nothing. Undefined if there was no clear answer. */
export type Found = { id: string; type: string } | null | undefined;

const lookups = new Map<string, Lookup>();

class Lookup {
  private readonly input = new PassThrough();
  private readonly waiting: ((found: Found) => void)[] = [];
  private readonly startedAt: number = performance.now();
  private askedAt: number = this.startedAt;
  private readonly idle: NodeJS.Timeout = setTimeout(() => this.close(), IDLE_MS);

  constructor(
    private readonly key: string,
    run: (input: Readable, output: Writable) => Promise<unknown>,
  ) {
    const output = new PassThrough();
    createInterface(output).on('line', (line) => {
      const [, id, type] = /^([0-9a-f]{40,}) (commit|tree|tag|blob) \d+$/.exec(line) ?? [];
      this.waiting.shift()?.(id ? { id, type: type! } : line.endsWith(' missing') ? null : undefined);
    });
    void Promise.allSettled([run(this.input, output)]).then(() => {
      this.close();
      for (const answer of this.waiting.splice(0)) answer(undefined);
    });
  }

  /** Looks at the time too, since a timer is late while the event loop is blocked. */
  get isFresh(): boolean {
    const now = performance.now();
    return now - this.askedAt < IDLE_MS && now - this.startedAt < LIFETIME_MS;
  }

  ask(name: string): Promise<Found> {
    this.askedAt = performance.now();
    this.idle.refresh();
    this.input.write(`${name}\n`);
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  close(): void {
    clearTimeout(this.idle);
    if (lookups.get(this.key) === this) lookups.delete(this.key);
    this.input.end();
  }
}

/** `run` starts `git cat-file --batch-check` on these streams, in the checkout that `key` stands for. */
export function lookUp(
  key: string,
  name: string,
  run: (input: Readable, output: Writable) => Promise<unknown>,
): Promise<Found> {
  if (!lookups.get(key)?.isFresh) {
    lookups.get(key)?.close();
    lookups.set(key, new Lookup(key, run));
  }
  return lookups.get(key)!.ask(name);
}
