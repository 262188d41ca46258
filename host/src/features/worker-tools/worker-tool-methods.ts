import { isUtf8 } from 'node:buffer';
import { RpcError, SCOPE_TOKEN_VARIABLE } from '@crewd/protocol';
import type { Params, Result, Run, RuntimePaths } from '@crewd/protocol';
import type { ToolServer } from '@crewd/protocol/plugin';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { requireWorkerText } from '../../core/runs/text-limits.js';
import { Lineage } from '../../core/runs/workers.js';
import { Artifacts } from '../../core/workspaces/artifacts.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { INSTALLATION } from '../../system/installation.js';
import { BriefMethods, BriefNotices, Notes, TaskContext } from '../briefs/index.js';
import { Reports } from '../landing/index.js';
import { ChildRequests } from './child-requests.js';
import { readWorkspaceFile } from './limits.js';
import { readWorkerToolTable } from './tool-table.js';
import { WorkerMessages } from './worker-messages.js';
import { WorkerRoutes } from './worker-routes.js';

/** The size of one reply to a worker. It is far below a leader's, since a model reads every reply. */
const PAGE_ITEMS = 50;
const PIECE_BYTES = 16 * 1024;

/** The methods behind a worker's tools. Each stays within the caller's task. */
@service()
export class WorkerToolMethods implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly lineage: Lineage,
    private readonly messages: WorkerMessages,
    private readonly children: ChildRequests,
    private readonly artifacts: Artifacts,
    private readonly briefs: BriefMethods,
    private readonly briefNotices: BriefNotices,
    private readonly context: TaskContext,
    private readonly notes: Notes,
    private readonly reports: Reports,
    private readonly routes: WorkerRoutes,
    private readonly hooks: Hooks,
    @inject(PATHS) private readonly paths: RuntimePaths,
  ) {}

  register(): void {
    this.hooks.add({ toolServer: (runId) => this.toolServerFor(runId) });
    const { read, write } = this.routes;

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
      return this.messages.send(run, params);
    });
    write('coordination/askPolicy', ({ question, key }, run) => {
      requireWorkerText(question, '$.question');
      return this.messages.ask(run, 'question', question, key);
    });
    write('coordination/answerApplied', ({ questionId }, run) => this.messages.markApplied(run, questionId));
    write('coordination/briefAdopt', ({ revision }, run) => this.briefNotices.adopt(run, revision));
    write('coordination/note', ({ text }, run) => this.notes.addFrom(run, text));
    write('coordination/report', (params, run) => this.reports.file(run, params));
    write('coordination/reportBlocked', ({ reason }, run) => {
      requireWorkerText(reason, '$.reason');
      return this.messages.ask(run, 'blocker', reason);
    });
    write('coordination/requestChild', ({ reason }, run) => {
      requireWorkerText(reason, '$.reason');
      return this.children.request(run, reason);
    });
    write('coordination/publishArtifact', (params, run) => this.publish(run, params));
  }

  private toolServerFor(runId: string): ToolServer {
    const [command, script] = INSTALLATION.crewd;
    const repositoryFlags = [`--repo=${this.paths.repository}`, `--state-dir=${this.paths.stateRoot}`];
    const args = [script, 'coordination-mcp', ...repositoryFlags, `--run-id=${runId}`];
    const tools = readWorkerToolTable().map(({ name }) => name);
    // Not `crew`, which is what users call the leader's server: a vendor would merge the two, or prefer theirs.
    return { name: 'crew_worker', command, args, variables: [SCOPE_TOKEN_VARIABLE], tools };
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
    const others = { taskId: run.taskId, id: { not: run.runId } };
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
      throw new RpcError('not_found', 'peerRunId is not a run on this task', 'Use a runId from crew_peers.');
    }
    if (peer.workspacePath === undefined) {
      throw new RpcError('no_workspace', `run ${peerRunId} never started`, 'Use another from crew_peers.');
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
    throw new RpcError('not_found', cause, 'Use one from crew_artifact_list.');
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
