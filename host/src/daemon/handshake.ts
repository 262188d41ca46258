import { LIMITS, PROTOCOL_VERSION, RpcError } from '@crewd/protocol';
import type { Params, Result, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import { Scopes } from '../coordination/scopes.js';
import { Verifier } from '../delegation/verifier.js';
import { Journal } from '../journal/journal.js';
import { Redactor } from '../journal/redactor.js';
import type { Connection } from '../rpc/connection.js';
import type { Methods, Router } from '../rpc/router.js';
import { Supervisor } from '../supervision/supervisor.js';
import { INSTALLATION } from '../system/installation.js';
import { PATHS } from '../system/tokens.js';

type Version = Params<'initialize'>['supported']['min'];

function compare(a: Version, b: Version): number {
  return a.major - b.major || a.minor - b.minor;
}

function negotiate({ min, max }: Params<'initialize'>['supported']): Version {
  const highest = compare(max, PROTOCOL_VERSION) < 0 ? max : PROTOCOL_VERSION;
  if (highest.major === PROTOCOL_VERSION.major && compare(min, highest) <= 0) {
    return { major: highest.major, minor: highest.minor };
  }
  const show = ({ major, minor }: Version): string => `${major}.${minor}`;
  throw new RpcError(
    'incompatible_version',
    `the client speaks protocol ${show(min)} to ${show(max)}, and crewd ${INSTALLATION.version} speaks ${show(PROTOCOL_VERSION)}`,
    'Update the older of the two. `crewd stop` ends an old daemon.',
  );
}

@singleton()
export class Handshake implements Methods {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly redactor: Redactor,
    private readonly supervisor: Supervisor,
    private readonly scopes: Scopes,
    private readonly verifier: Verifier,
  ) {}

  register(router: Router): void {
    // Synchronous, so that requests sent straight after it find the connection initialized.
    router.onInitialize((params, connection) => this.initialize(params, connection, router));
  }

  private initialize(params: Params<'initialize'>, connection: Connection, router: Router): Result<'initialize'> {
    if (connection.caller) {
      throw new RpcError('invalid_request', 'this connection is already initialized', 'Open another for another role.');
    }
    const negotiated = negotiate(params.supported);
    const { instanceId } = params.auth;
    const role = params.auth.role === 'ompExtension' ? 'leader' : params.auth.role;
    this.redactor.requireClean(instanceId, '$.auth.instanceId');
    const scope = role === 'workerMcp' ? this.scopes.admit(params.auth.scopeToken, connection.peerPid) : undefined;
    if (!scope) this.requireOutsideWorkers(connection.peerPid, role);
    const run = scope && this.scopes.runOf(scope);
    connection.caller = {
      role,
      instanceId,
      scope,
      lastSequence: params.lastSequence ?? 0,
      gone: connection.gone,
      push: (frames) => connection.push(frames),
    };
    return {
      runtime: { name: 'crewd', version: INSTALLATION.version },
      negotiated,
      projectId: this.paths.projectId,
      principal: {
        role: params.auth.role,
        instanceId,
        scopedRunId: run?.runId ?? null,
        scopedTaskId: run?.taskId ?? null,
        scopedWorkerId: run?.workerId ?? null,
      },
      allowedMethods: router.methodsFor(role),
      capabilities: { maxFrameBytes: LIMITS.frameBytes, peerCredentialsVerified: true },
      nextSequence: this.journal.lastSequence + 1,
    };
  }

  private requireOutsideWorkers(pid: number, role: string): void {
    // A verification runs what the worker wrote.
    const runId = this.supervisor.runAbove(pid) ?? this.verifier.runAbove(pid);
    if (runId === undefined) return;
    throw new RpcError(
      'invalid_params',
      `this process runs inside the worker of run ${runId}, or its verification, so it may not connect as ${role}`,
      'Run the command from a terminal of your own. A worker has its crew tools instead.',
      { insideRunId: runId },
    );
  }
}
