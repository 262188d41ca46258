import { isUtf8 } from 'node:buffer';
import { RpcError } from '@crewd/protocol';
import type { MethodName, Params, Result, Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { BriefMethods } from '../delegation/brief-methods.js';
import { BriefNotices } from '../delegation/brief-notices.js';
import { Context } from '../delegation/context.js';
import { Notes } from '../delegation/notes.js';
import { Reports } from '../delegation/reports.js';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import { Launches } from '../launching/launches.js';
import type { Methods, Router } from '../rpc/router.js';
import { requireWorkerText } from '../runs/prompts.js';
import { requireUnquarantined } from '../runs/quarantine.js';
import { Supervisor } from '../supervision/supervisor.js';
import { trace } from '../supervision/trace.js';
import { Artifacts } from '../workspaces/artifacts.js';
import { Children } from './children.js';
import { Lineage } from './lineage.js';
import { readWorkspaceFile } from './publishing.js';
import { Scopes } from './scopes.js';
import { WorkerMail } from './worker-mail.js';
import { WriteAllowance } from './write-allowance.js';

/** A model reads every reply, so these are far below a leader's. */
const PAGE_ITEMS = 50;
const PIECE_BYTES = 16 * 1024;

type Handler<Method extends MethodName> = (
  params: Params<Method>,
  run: Run,
) => Result<Method> | Promise<Result<Method>>;

/** The methods behind a worker's tools. Each acts as the run that the caller's token fixes, within its task. */
@singleton()
export class WorkerToolMethods implements Methods {
  private readonly allowance = new WriteAllowance();

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly scopes: Scopes,
    private readonly lineage: Lineage,
    private readonly launches: Launches,
    private readonly supervisor: Supervisor,
    private readonly mail: WorkerMail,
    private readonly children: Children,
    private readonly artifacts: Artifacts,
    private readonly briefs: BriefMethods,
    private readonly briefNotices: BriefNotices,
    private readonly context: Context,
    private readonly notes: Notes,
    private readonly reports: Reports,
  ) {}

  register(router: Router): void {
    const read = <Method extends MethodName>(method: Method, handler: Handler<Method>): void =>
      router.add(method, 'work', async (params, { scope }) => {
        const run = this.scopes.runOf(scope!);
        const launch = this.launches.find(run.runId)!;
        try {
          return await handler(params, run);
        } finally {
          // Only now, since a vendor goes on once it has the reply, and a replay must too.
          trace(launch, { kind: 'call', method, params });
        }
      });
    const write = <Method extends MethodName>(method: Method, handler: Handler<Method>): void =>
      read(method, async (params, run) => {
        this.allowance.spend(run.workerId);
        // The call can overtake the evidence of the turn that made it, and of a subagent that did.
        await this.supervisor.sessionOf(run.runId)?.catchUp();
        requireUnquarantined(this.records, run.runId);
        return handler(params, run);
      });

    read('coordination/task', ({ offset = 0 }, run) => this.task(run, offset));
    read('coordination/context', (params, { taskId }) => this.context.view({ role: 'worker', ...params, taskId }));
    read('coordination/peers', ({ cursor }, run) => this.peers(run, cursor));
    read('coordination/peerWorkspace', ({ peerRunId }, run) => this.peerWorkspace(run, peerRunId));
    read('coordination/artifactList', (query, { taskId }) =>
      this.artifacts.list({ limit: PAGE_ITEMS, ...query, taskId }),
    );
    read('coordination/artifactFetch', (params, run) => this.fetch(run, params));
    write('coordination/send', (params, run) => {
      requireWorkerText(params.payload, '$.payload');
      return this.mail.send(run, params);
    });
    write('coordination/askPolicy', ({ question, key }, run) => {
      requireWorkerText(question, '$.question');
      return this.mail.ask(run, 'question', question, key);
    });
    write('coordination/answerApplied', ({ questionId }, run) => this.mail.markApplied(run, questionId));
    write('coordination/briefAdopt', ({ revision }, run) => this.briefNotices.adopt(run, revision));
    write('coordination/note', ({ text }, run) => this.notes.addFrom(run, text));
    write('coordination/report', (params, run) => this.reports.file(run, params));
    write('coordination/reportBlocked', ({ reason }, run) => {
      requireWorkerText(reason, '$.reason');
      return this.mail.ask(run, 'blocker', reason);
    });
    write('coordination/requestChild', ({ reason }, run) => {
      requireWorkerText(reason, '$.reason');
      return this.children.request(run, reason);
    });
    write('coordination/publishArtifact', (params, run) => this.publish(run, params));
  }

  private task(run: Run, offset: number): Result<'coordination/task'> {
    const { taskId, runId, workerId, workspacePath, leaseId } = run;
    const { title, revision } = this.records.tasks.get(taskId);
    const [parentWorkerId = null] = this.lineage.ancestorsOf(workerId);
    const workspaceNotes = (leaseId && this.records.leases.get(leaseId).notes) || [];
    const own = { runId, workerId, parentWorkerId, workspacePath: workspacePath!, workspaceNotes };
    return { taskId, title, revision, ...own, brief: this.briefs.pieceFor(run, offset) };
  }

  private peers(run: Run, cursor: string | undefined): Result<'coordination/peers'> {
    const others = { 'task_id = ?': run.taskId, 'id != ?': run.runId };
    const { items, nextCursor } = this.records.runs.page(others, { cursor, limit: PAGE_ITEMS, newestFirst: true });
    const peers = items.map(({ runId, workerId, adapter, model, state }) => ({
      runId,
      workerId,
      adapter,
      model,
      state,
    }));
    return { peers, nextCursor };
  }

  private peerWorkspace(run: Run, peerRunId: string): Result<'coordination/peerWorkspace'> {
    const peer = this.records.runs.find(peerRunId);
    if (peer?.taskId !== run.taskId) {
      throw new RpcError('invalid_params', 'peerRunId is not a run on this task', 'Use a runId from crew_peers.');
    }
    if (peer.workspacePath === undefined) {
      throw new RpcError('invalid_params', `run ${peerRunId} never started`, 'Use another from crew_peers.');
    }
    if (peer.leaseId === undefined) {
      return { path: peer.workspacePath, mode: 'write', isolationKind: 'shared', state: 'active' };
    }
    const { path, mode, isolationKind, state } = this.records.leases.get(peer.leaseId);
    return { path, mode, isolationKind, state };
  }

  private fetch(run: Run, params: Params<'coordination/artifactFetch'>): Promise<Result<'artifact/fetch'>> {
    if (this.records.artifacts.find(params.artifactId)?.taskId === run.taskId) {
      return this.artifacts.fetch({ length: PIECE_BYTES, ...params });
    }
    const cause = 'artifactId is not an artifact of this task';
    throw new RpcError('invalid_params', cause, 'Use one from crew_artifact_list.');
  }

  private async publish(
    { runId, workspacePath }: Run,
    { artifactRef, description }: Params<'coordination/publishArtifact'>,
  ): Promise<Result<'coordination/publishArtifact'>> {
    const { name, content } = await readWorkspaceFile(workspacePath!, artifactRef);
    const mediaType = isUtf8(content) && !content.includes(0) ? 'text/plain' : 'application/octet-stream';
    const artifactId = await this.artifacts.store(runId, { kind: 'file', mediaType, name, description }, content);
    const { sha256, byteLength } = this.records.artifacts.get(artifactId);
    return { artifactId, sha256, byteLength, sequence: this.journal.lastSequence };
  }
}
