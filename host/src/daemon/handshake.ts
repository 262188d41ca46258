import { LIMITS, PROTOCOL_VERSION, RpcError } from '@crewd/protocol';
import type { Params, Result, RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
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
    if (role === 'workerMcp') {
      const cause = '$.auth.scopeToken is not that of a live worker';
      throw new RpcError('invalid_params', cause, 'Connect as leader, operator or display.');
    }
    const runId = this.supervisor.runAbove(connection.peerPid);
    if (runId !== undefined) {
      throw new RpcError(
        'invalid_params',
        `this process runs inside the worker of run ${runId}, so it may not connect as ${role}`,
        'Run the command from a terminal of your own.',
      );
    }
    connection.caller = {
      role,
      instanceId,
      lastSequence: params.lastSequence ?? 0,
      gone: connection.gone,
      push: (frames) => connection.push(frames),
    };
    return {
      runtime: { name: 'crewd', version: INSTALLATION.version },
      negotiated,
      projectId: this.paths.projectId,
      principal: { role: params.auth.role, instanceId, scopedRunId: null, scopedTaskId: null, scopedWorkerId: null },
      allowedMethods: router.methodsFor(role),
      capabilities: { maxFrameBytes: LIMITS.frameBytes, peerCredentialsVerified: true },
      nextSequence: this.journal.lastSequence + 1,
    };
  }
}
