import { RpcError } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { SettingsSource } from '../config/settings-source.js';
import { placeOf, Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { RunEditors } from '../runs/run-editor.js';
import { hashJson } from '../system/hashes.js';

/** Where `verify.command` is set, lets through only the very files on which that very command last passed. */
@singleton()
export class MergeGate {
  constructor(
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly settings: SettingsSource,
  ) {}

  /** Resolves with what the caller should be warned of. */
  async admit(runId: string, tree: string, isForced: boolean): Promise<string[]> {
    const { config, warnings } = this.settings.read();
    const [run, { command }] = [this.records.runs.get(runId), config.verify];
    // Any edit to the project's config takes its trust away, and that must not open the gate.
    const isUntrusted = command === null && warnings.some((warning) => warning.includes('$.verify.command'));
    const objection = isUntrusted
      ? "the project's verify.command is not trusted, so it cannot be verified"
      : command && this.objectionTo(run, tree, hashJson(command));
    if (!objection) return this.briefWarnings(run);
    if (!isForced) {
      const id = runId.slice(0, 8);
      const first = isUntrusted
        ? 'Read it and allow it with `crewd config trust`'
        : `Have \`crewd verify ${id} --current\` pass first`;
      const remedy = `${first}, or use \`crewd merge ${id} --force\`.`;
      throw new RpcError('unverified', `run ${runId} was not merged, because ${objection}`, remedy, { runId });
    }
    const payload = { tree, reason: this.redactor.detail(objection) };
    await this.editors.commit(runId, (editor) => editor.append({ type: 'mergeForced', payload }));
    return [`the merge was forced, although ${objection}`, ...this.briefWarnings(run)];
  }

  private briefWarnings({ taskId, adoptedBriefRevision }: Run): string[] {
    const latest = this.records.tasks.get(taskId).briefRevision;
    return adoptedBriefRevision === latest ? [] : [`its worker has not adopted the latest brief, revision ${latest}`];
  }

  private objectionTo(run: Run, tree: string, commandHash: string): string | undefined {
    const withVerdict = { 'place = ?': placeOf(run), 'state != ?': 'interrupted' };
    const latest = this.records.verifications.last({ ...withVerdict, 'tree = ?': tree });
    if (!latest) {
      const isStale = this.records.verifications.last(withVerdict) !== undefined;
      return isStale ? 'its files have changed since they were verified' : 'its work has not been verified';
    }
    if (latest.commandHash !== commandHash) return 'verify.command has changed since it was verified';
    if (latest.state === 'running') return 'its verification is still running';
    return latest.state === 'passed' ? undefined : `its verification failed: ${latest.reason}`;
  }
}
