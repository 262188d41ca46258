import { randomUUID } from 'node:crypto';
import { createReadStream, renameSync, rmSync, statSync } from 'node:fs';
import { open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { LIMITS, RpcError } from '@crewd/protocol';
import type { Artifact, Params, Result, RuntimePaths } from '@crewd/protocol';
import { sha256OfFile } from '../../system/hashes.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { ensurePrivateDirectory, flushToDisk } from '../../system/private-files.js';
import type { Service } from '../feature.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { Router } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';

interface Label extends Pick<Artifact, 'kind' | 'mediaType'>, Partial<Pick<Artifact, 'baseRevision' | 'headRevision'>> {
  name?: string;
  description?: string;
}

/**
 * Stores and serves artifacts. Their bytes are exact and unredacted, so each is kept outside the journal, with mode
 * 0600, under its hash.
 */
@service()
export class Artifacts implements Service {
  /** The hash of the artifact that is being fetched in pieces, so that it is checked once. */
  private fetching: string | undefined;

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
  ) {}

  register(router: Router): void {
    router.add('artifact/list', 'read', (params) => this.list(params));
    // A display may not fetch: everything else that it can read is redacted.
    router.add('artifact/fetch', 'lead', (params) => this.fetch(params));
  }

  list({ kind, taskId, ...page }: Params<'artifact/list'>): Result<'artifact/list'> {
    const { items, nextCursor } = this.records.artifacts.page({ kind, taskId }, page);
    return { artifacts: items, nextCursor };
  }

  /**
   * Stores an artifact, and gives its id. The content is on disk before the journal names it. A function must write it to
   * the file that it is given.
   */
  async store(runId: string, label: Label, content: Buffer | ((file: string) => Promise<void>)): Promise<string> {
    ensurePrivateDirectory(this.paths.artifacts);
    const unfinished = join(this.paths.artifacts, `${randomUUID()}.new`);
    try {
      await (Buffer.isBuffer(content) ? writeFile(unfinished, content, { mode: 0o600 }) : content(unfinished));
      return await this.add(unfinished, runId, label);
    } finally {
      rmSync(unfinished, { force: true });
    }
  }

  private async add(unfinished: string, runId: string, { name, description, ...label }: Label): Promise<string> {
    const [artifactId, sha256] = [randomUUID(), await sha256OfFile(unfinished)];
    const byteLength = statSync(unfinished).size;
    const file = await open(unfinished, 'r+');
    await file.sync().finally(() => file.close());
    await this.editors.commit(runId, (editor) => {
      // Renames inside the change. Otherwise `crewd clean` could remove the file for a deleted artifact with the same
      // content.
      renameSync(unfinished, join(this.paths.artifacts, sha256));
      flushToDisk(this.paths.artifacts);
      const artifact = {
        artifactId,
        baseRevision: null,
        headRevision: null,
        ...label,
        name: name === undefined ? null : this.redactor.detail(name),
        description: description === undefined ? null : this.redactor.detail(description),
        sha256,
        byteLength,
        runId,
        taskId: editor.run.taskId,
      };
      editor.append({ type: 'artifactEvent', payload: { artifact } });
      if (label.kind === 'file')
        editor.append({ type: 'adapterArtifactEvent', payload: { artifactId, artifactKind: 'file' } });
    });
    return artifactId;
  }

  /** Gives the path of an artifact's file, after checking it against its hash. */
  async fileOf({ artifactId, sha256 }: Artifact): Promise<string> {
    const file = join(this.paths.artifacts, sha256);
    const found = await sha256OfFile(file).catch(() => undefined);
    if (found === sha256) return file;
    const cause = `artifact ${artifactId} is ${found ? 'damaged: its content does not match its hash' : 'missing'}`;
    throw new RpcError('file_damaged', cause, 'If its workspace is still there, inspect that again.');
  }

  async fetch({
    artifactId,
    offset = 0,
    length = LIMITS.artifactPieceBytes,
  }: Params<'artifact/fetch'>): Promise<Result<'artifact/fetch'>> {
    const artifact = this.records.artifacts.get(artifactId);
    const isChecked = offset > 0 && this.fetching === artifact.sha256;
    const file = isChecked ? join(this.paths.artifacts, artifact.sha256) : await this.fileOf(artifact);
    this.fetching = artifact.sha256;
    const complete = offset + length >= artifact.byteLength;
    const piece = await buffer(createReadStream(file, { start: offset, end: offset + length - 1 }));
    const contentBase64 = piece.toString('base64');
    return { artifact, contentBase64, nextOffset: complete ? null : offset + length, complete };
  }
}
