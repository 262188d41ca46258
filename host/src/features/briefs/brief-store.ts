import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { LIMITS, RpcError } from '@crewd/protocol';
import type { Brief, RuntimePaths } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import type { Change } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { derivedTable } from '../../core/journal/table.js';
import { requireText } from '../../core/runs/text-limits.js';
import { sha256Of } from '../../system/hashes.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { ensurePrivateDirectory, removeUnfinishedFiles, writeDurably } from '../../system/private-files.js';

export const BRIEF_REVISIONS = derivedTable<Brief>('briefs', null, {});

export function briefId(taskId: string, revision: number): string {
  return `${taskId}/${revision}`;
}

export function requireBrief(text: string, path: string): void {
  const ifTooLarge = 'Put the details in a file, and name that file in the brief.';
  requireText(text, path, { bytes: LIMITS.briefBytes, size: '256 KiB', ifEmpty: 'Say what the task is.', ifTooLarge });
}

/** Revisions of briefs. Their text is exact, and so unredacted: it is kept outside the journal, under its hash. */
@service()
export class BriefStore implements Service {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
    private readonly hooks: Hooks,
  ) {}

  register(): void {
    this.hooks.add({
      taskSaved: (change, taskId, { brief }) => {
        if (brief === undefined) return;
        requireBrief(brief, '$.brief');
        this.revise(change, taskId, brief);
      },
    });
  }

  start(): void {
    removeUnfinishedFiles(this.paths.briefs);
  }

  latest(taskId: string): Brief | undefined {
    const { briefRevision } = this.records.tasks.get(taskId);
    return briefRevision === null ? undefined : this.records.table(BRIEF_REVISIONS).get(briefId(taskId, briefRevision));
  }

  /** Gives one revision of a task's brief, by default the latest. */
  get(taskId: string, revision?: number): Brief {
    const latest = this.latest(taskId);
    if (!latest) {
      const remedy = `Give it one with \`crewd brief revise ${taskId} TEXT\`.`;
      throw new RpcError('not_found', `task ${taskId} has no brief`, remedy);
    }
    const brief = revision === undefined ? latest : this.records.table(BRIEF_REVISIONS).find(briefId(taskId, revision));
    if (brief) return brief;
    const cause = `the brief of task ${taskId} has no revision ${revision}`;
    throw new RpcError('not_found', cause, `Its latest is ${latest.revision}.`);
  }

  /**
   * Stores a new revision, writing its text before the journal names it. False if the latest revision already has this
   * text. `revision` is for a brief that another daemon numbers.
   */
  revise(change: Change, taskId: string, text: string, revision?: number): boolean {
    const [latest, sha256] = [this.latest(taskId), this.writeText(text)];
    if (latest?.sha256 === sha256 && revision === undefined) return false;
    const payload = { revision: revision ?? (latest?.revision ?? 0) + 1, sha256, byteLength: Buffer.byteLength(text) };
    change.append({ taskId }, { type: 'briefRevised', payload });
    return true;
  }

  /** Writes a text unless it is there, and gives its hash. Call it ahead of a change that has many briefs. */
  writeText(text: string): string {
    const content = Buffer.from(text);
    const sha256 = sha256Of(content);
    if (this.intactContent(sha256)) return sha256;
    ensurePrivateDirectory(this.paths.briefs);
    writeDurably(join(this.paths.briefs, sha256), content);
    return sha256;
  }

  textOf({ taskId, revision, sha256 }: Brief): string {
    const content = this.intactContent(sha256);
    if (content) return content.toString();
    const cause = `revision ${revision} of the brief of task ${taskId} is missing, or does not match its hash`;
    throw new RpcError('file_damaged', cause, 'Revising the brief with the same text mends it.');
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
