import { LIMITS, PROTOCOL_VERSION, RpcError } from '@crewd/protocol';
import type { Params, Result, RuntimePaths } from '@crewd/protocol';
import { inject, PATHS, service } from '../../system/injection.js';
import { INSTALLATION } from '../../system/installation.js';
import type { Service } from '../feature.js';
import { Hooks } from '../hooks.js';
import { Journal } from '../journal/journal.js';
import { Redactor } from '../journal/redactor.js';
import { Scopes } from '../sessions/scopes.js';
import { Supervisor } from '../sessions/supervisor.js';
import { ConnectedLeaders } from './actor.js';
import type { Connection } from './connection.js';
import type { Router } from './router.js';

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

@service()
export class Handshake implements Service {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly journal: Journal,
    private readonly redactor: Redactor,
    private readonly supervisor: Supervisor,
    private readonly scopes: Scopes,
    private readonly leaders: ConnectedLeaders,
    private readonly hooks: Hooks,
  ) {}

  register(router: Router): void {
    // The handler is synchronous, so that requests sent straight after `initialize` find the connection initialized.
    router.onInitialize((params, connection) => this.initialize(params, connection, router));
  }

  private initialize(params: Params<'initialize'>, connection: Connection, router: Router): Result<'initialize'> {
    if (connection.caller) {
      throw new RpcError(
        'already_initialized',
        'this connection is already initialized',
        'Open another for another role.',
      );
    }
    const negotiated = negotiate(params.supported);
    const { instanceId } = params.auth;
    const role = params.auth.role === 'ompExtension' ? 'leader' : params.auth.role;
    this.redactor.requireClean(instanceId, '$.auth.instanceId', 'id');
    const scope = role === 'workerMcp' ? this.scopes.admit(params.auth.scopeToken, connection.peerPid) : undefined;
    if (!scope) this.requireOutsideWorkers(connection.peerPid, role);
    const run = scope && this.scopes.runOf(scope);
    connection.caller = {
      role,
      id: instanceId,
      scope,
      gone: connection.gone,
      stream: { lastSequence: params.lastSequence ?? 0, push: (frames) => connection.push(frames) },
    };
    this.leaders.add(connection.caller, connection.gone);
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
      takesNewRunId: true,
      nextSequence: this.journal.lastSequence + 1,
    };
  }

  private requireOutsideWorkers(pid: number, role: string): void {
    const runId = this.supervisor.runOfProcess(pid) ?? this.hooks.call('runOfProcess', pid)[0];
    if (runId === undefined) return;
    throw new RpcError(
      'inside_worker',
      `this process runs inside the worker of run ${runId}, or its verification, so it may not connect as ${role}`,
      'Run the command from a terminal of your own. A worker has its crew tools instead.',
      { insideRunId: runId },
    );
  }
}
