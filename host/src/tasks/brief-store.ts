import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS, RpcError } from '@crewd/protocol';
import type { Brief, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import type { Change } from '../journal/journal.js';
import { briefId, Records } from '../journal/records.js';
import { sha256Of } from '../system/hashes.js';
import { ensurePrivateDirectory, writeDurably } from '../system/private-files.js';
import { PATHS } from '../system/tokens.js';

export function requireBrief(text: string, path: string): void {
  const bytes = Buffer.byteLength(text);
  if (text.trim() === '') throw new RpcError('invalid_params', `${path} is empty`, 'Say what the task is.', { path });
  if (bytes <= LIMITS.briefBytes) return;
  const cause = `${path} is ${bytes} bytes, over the limit of ${LIMITS.briefBytes} (256 KiB)`;
  throw new RpcError('invalid_params', cause, 'Put the details in a file, and name that file in the brief.', { path });
}

/** Revisions of briefs. Their text is exact, and so unredacted: it is kept outside the journal, under its hash. */
@singleton()
export class BriefStore {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
  ) {}

  latest(taskId: string): Brief | undefined {
    const { briefRevision } = this.records.tasks.get(taskId);
    return briefRevision === null ? undefined : this.records.briefs.get(briefId(taskId, briefRevision));
  }

  /** For a revision that a client named, or the latest. */
  get(taskId: string, revision?: number): Brief {
    const latest = this.latest(taskId);
    if (!latest) {
      const remedy = `Give it one with \`crewd brief revise ${taskId} TEXT\`.`;
      throw new RpcError('invalid_params', `task ${taskId} has no brief`, remedy);
    }
    const brief = revision === undefined ? latest : this.records.briefs.find(briefId(taskId, revision));
    if (brief) return brief;
    const cause = `the brief of task ${taskId} has no revision ${revision}`;
    throw new RpcError('invalid_params', cause, `Its latest is ${latest.revision}.`);
  }

  /** The text is on disk before the journal names it. False if it is that of the latest revision. */
  revise(change: Change, taskId: string, text: string): boolean {
    const content = Buffer.from(text);
    const [latest, sha256] = [this.latest(taskId), sha256Of(content)];
    if (!this.intactContent(sha256)) {
      ensurePrivateDirectory(this.paths.briefs);
      writeDurably(join(this.paths.briefs, sha256), content);
    }
    if (latest?.sha256 === sha256) return false;
    const payload = { revision: (latest?.revision ?? 0) + 1, sha256, byteLength: content.length };
    change.append({ taskId }, { type: 'briefRevised', payload });
    return true;
  }

  textOf({ taskId, revision, sha256 }: Brief): string {
    const content = this.intactContent(sha256);
    if (content) return content.toString();
    const cause = `revision ${revision} of the brief of task ${taskId} is missing, or does not match its hash`;
    throw new RpcError('internal_error', cause, 'Revising the brief with the same text mends it.');
  }

  private intactContent(sha256: string): Buffer | undefined {
    try {
      const content = readFileSync(join(this.paths.briefs, sha256));
      return sha256Of(content) === sha256 ? content : undefined;
    } catch {
      return undefined;
    }
  }
}
