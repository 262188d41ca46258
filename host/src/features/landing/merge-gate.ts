import { RpcError } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import { SettingsSource } from '../../core/config/settings-source.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { hashJson } from '../../system/hashes.js';
import { service } from '../../system/injection.js';
import { shortId } from '../../system/text.js';
import { VERIFICATIONS, workspaceKey } from './tables.js';

/** If `verify.command` is set, allows a merge only of the exact files on which that same command last passed. */
@service()
export class MergeGate {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly settings: SettingsSource,
  ) {}

  isSet(): boolean {
    return this.settings.read().config.verify.command !== null;
  }

  /** Refuses an unverified merge unless it is forced. Resolves with warnings for the caller. */
  async admit(runId: string, tree: string, isForced: boolean): Promise<string[]> {
    const { config, untrusted } = this.settings.read();
    const [run, { command }] = [this.records.runs.get(runId), config.verify];
    // Any edit to the project's config takes its trust away, and that must not open the gate.
    const isUntrusted = command === null && untrusted('$.verify.command') !== undefined;
    const problem = isUntrusted
      ? "the project's verify.command is not trusted, so it cannot be verified"
      : command && this.whyUnverified(run, tree, hashJson(command));
    if (!problem) return this.briefWarnings(run);
    if (!isForced) {
      const id = shortId(runId);
      const first = isUntrusted
        ? 'Read it and allow it with `crewd config trust`'
        : `Have \`crewd verify ${id} --current\` pass first`;
      const remedy = `${first}, or use \`crewd merge ${id} --force\`.`;
      throw new RpcError('unverified', `run ${runId} was not merged, because ${problem}`, remedy, { runId });
    }
    const payload = { tree, reason: this.redactor.detail(problem) };
    await this.editors.commit(runId, (editor) => editor.append({ type: 'mergeForced', payload }));
    return [`the merge was forced, although ${problem}`, ...this.briefWarnings(run)];
  }

  briefWarnings({ taskId, adoptedBriefRevision }: Run): string[] {
    const latest = this.records.tasks.get(taskId).briefRevision;
    return adoptedBriefRevision === latest ? [] : [`its worker has not adopted the latest brief, revision ${latest}`];
  }

  private whyUnverified(run: Run, tree: string, commandHash: string): string | undefined {
    const withVerdict = { workspace: workspaceKey(run), state: { not: 'interrupted' } } as const;
    const latest = this.records.table(VERIFICATIONS).last({ ...withVerdict, tree });
    if (!latest) {
      const isStale = this.records.table(VERIFICATIONS).last(withVerdict) !== undefined;
      return isStale ? 'its files have changed since they were verified' : 'its work has not been verified';
    }
    if (latest.commandHash !== commandHash) return 'verify.command has changed since it was verified';
    if (latest.state === 'running') return 'its verification is still running';
    return latest.state === 'passed' ? undefined : `its verification failed: ${latest.reason}`;
  }
}
