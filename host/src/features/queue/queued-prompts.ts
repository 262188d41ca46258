import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { RpcError } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { Records } from '../../core/journal/records.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { ensurePrivateDirectory, writeDurably } from '../../system/private-files.js';

/** The exact prompts of queued runs. One that the journal has redacted is in a private file until its run starts. */
@service()
export class QueuedPrompts {
  private readonly directory: string = join(this.paths.directory, 'queue');

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
  ) {}

  /** Call it once the run's prompt is journaled. */
  keep(runId: string, prompt: string | undefined): void {
    if (prompt === undefined || this.records.promptOf(runId)!.exact) return;
    ensurePrivateDirectory(this.directory);
    writeDurably(join(this.directory, runId), prompt);
  }

  read(runId: string): string | undefined {
    const [stored, file] = [this.records.promptOf(runId), join(this.directory, runId)];
    if (!stored || stored.exact) return stored?.prompt;
    if (existsSync(file)) return readFileSync(file, 'utf8');
    throw new RpcError('not_repeatable', 'its prompt held secrets, and the exact copy is gone', 'Start another run.');
  }

  remove(runId: string): void {
    rmSync(join(this.directory, runId), { force: true });
  }

  keepOnly(runIds: string[]): void {
    const names = existsSync(this.directory) ? readdirSync(this.directory) : [];
    for (const name of names) if (!runIds.includes(name)) this.remove(name);
  }
}
