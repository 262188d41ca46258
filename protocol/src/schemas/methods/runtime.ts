import { Type } from 'typebox';
import { ROLES } from '../../vocabulary.js';
import { Count, Id, JsonObject, Name, Nullable, PageRequest, Strict, Version } from '../common.js';
import { Envelope } from '../events.js';

const { Optional } = Type;

export const RUNTIME_METHODS = {
  initialize: {
    summary: 'Agrees on a version and a role. The first call on every connection.',
    // Not strict: a newer client must get as far as the version negotiation.
    params: Type.Object({
      client: Type.Object({ name: Name, version: Name }),
      supported: Type.Object({ min: Version, max: Version }),
      auth: Type.Object({
        role: Type.Enum([...ROLES, 'ompExtension']),
        instanceId: Name,
        scopeToken: Optional(Name),
        agentDirectory: Optional(Type.String()),
      }),
      repository: Optional(Type.Unknown()),
      capabilities: Optional(JsonObject),
      lastSequence: Optional(Nullable(Count)),
    }),
    result: Type.Object({
      runtime: Type.Object({ name: Type.String(), version: Type.String() }),
      negotiated: Version,
      projectId: Id,
      principal: Type.Object({
        role: Type.Enum([...ROLES, 'ompExtension']),
        instanceId: Type.String(),
        scopedRunId: Nullable(Id),
        scopedTaskId: Nullable(Id),
        scopedWorkerId: Nullable(Id),
      }),
      allowedMethods: Type.Array(Type.String()),
      capabilities: Type.Object({ maxFrameBytes: Count, peerCredentialsVerified: Type.Boolean() }),
      /** Whether the methods that start a run take `newRunId`. */
      takesNewRunId: Optional(Type.Boolean()),
      nextSequence: Count,
    }),
  },
  'runtime/status': {
    summary: 'Describes the daemon. `activeRuns` counts runs that have a live worker.',
    params: Strict({}),
    result: Type.Object({
      running: Type.Boolean(),
      protocol: Version,
      projectId: Id,
      activeRuns: Count,
      schemaVersion: Count,
      protocolHealthy: Type.Boolean(),
      uptimeSeconds: Count,
      binarySource: Type.Enum(['package', 'override']),
      dashboardUrl: Nullable(Type.String()),
      stateRoot: Type.String(),
      socketPath: Type.String(),
    }),
  },
  'runtime/shutdown': {
    summary: 'Stops the daemon. Without `force`, refused while a worker is live or another client is connected.',
    params: Strict({ force: Optional(Type.Boolean()) }),
    result: Type.Object({ stopping: Type.Boolean() }),
  },
  'runtime/restart': {
    summary: 'Hands the live workers to a new daemon with the same settings. Only the operator may name its `command`.',
    params: Strict({
      /** The program and the arguments that run `crewd`. By default, this daemon's own. */
      command: Optional(Type.Array(Type.String({ minLength: 1, maxLength: 4096 }), { minItems: 1, maxItems: 16 })),
    }),
    result: Type.Object({ restarting: Type.Boolean() }),
  },
  'events/subscribe': {
    summary: 'Sends every event after `afterSequence` as an `events/event` notification: the backlog, then live.',
    params: Strict({ afterSequence: Optional(Count) }),
    result: Type.Object({ active: Type.Boolean() }),
  },
  'events/replay': {
    summary: 'Gives one page of events. Call again after the last sequence until the page is empty.',
    params: Strict({ afterSequence: Optional(Count), runId: Optional(Id), limit: PageRequest.limit }),
    result: Type.Array(Envelope),
  },
};
