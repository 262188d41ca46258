import { randomUUID } from 'node:crypto';
import { renameSync, rmSync } from 'node:fs';
import { open, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS, RpcError } from '@crewd/protocol';
import type { Artifact, Params, Result, RuntimePaths } from '@crewd/protocol';
import { sha256Of } from '../../system/hashes.js';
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
  /** The artifact that is being fetched in pieces, cached so that it is read and checked once. */
  private fetching: { sha256: string; content: WeakRef<Buffer> } | undefined;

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

  /** Stores an artifact, and gives its id. The content is on disk before the journal names it. */
  async store(runId: string, label: Label, content: Buffer): Promise<string> {
    ensurePrivateDirectory(this.paths.artifacts);
    const unfinished = join(this.paths.artifacts, `${randomUUID()}.new`);
    return this.storeBy(unfinished, runId, label, content).finally(() => rmSync(unfinished, { force: true }));
  }

  private async storeBy(
    unfinished: string,
    runId: string,
    { name, description, ...label }: Label,
    content: Buffer,
  ): Promise<string> {
    const [artifactId, sha256] = [randomUUID(), sha256Of(content)];
    const file = await open(unfinished, 'wx', 0o600);
    await file
      .writeFile(content)
      .then(() => file.sync())
      .finally(() => file.close());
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
        byteLength: content.length,
        runId,
        taskId: editor.run.taskId,
      };
      editor.append({ type: 'artifactEvent', payload: { artifact } });
      if (label.kind === 'file')
        editor.append({ type: 'adapterArtifactEvent', payload: { artifactId, artifactKind: 'file' } });
    });
    return artifactId;
  }

  async read({ artifactId, sha256 }: Artifact): Promise<Buffer> {
    const content = await readFile(join(this.paths.artifacts, sha256)).catch(() => undefined);
    if (content && sha256Of(content) === sha256) return content;
    const cause = `artifact ${artifactId} is ${content ? 'damaged: its content does not match its hash' : 'missing'}`;
    throw new RpcError('file_damaged', cause, 'If its workspace is still there, inspect that again.');
  }

  async fetch({
    artifactId,
    offset = 0,
    length = LIMITS.artifactPieceBytes,
  }: Params<'artifact/fetch'>): Promise<Result<'artifact/fetch'>> {
    const artifact = this.records.artifacts.get(artifactId);
    const checked = offset > 0 && this.fetching?.sha256 === artifact.sha256 ? this.fetching.content.deref() : undefined;
    const content = checked ?? (await this.read(artifact));
    this.fetching = { sha256: artifact.sha256, content: new WeakRef(content) };
    const complete = offset + length >= content.length;
    const contentBase64 = content.subarray(offset, offset + length).toString('base64');
    return { artifact, contentBase64, nextOffset: complete ? null : offset + length, complete };
  }
}
