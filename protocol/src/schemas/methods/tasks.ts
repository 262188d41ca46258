import { Type } from 'typebox';
import {
  Count,
  Id,
  IdPrefix,
  Journaled,
  JsonObject,
  Name,
  Note,
  Nullable,
  PageRequest,
  PageResult,
  PermissionModeName,
  Strict,
  VariableName,
} from '../common.js';
import { Task, Worker } from '../records.js';

const { Optional } = Type;

export const TASK_METHODS = {
  'task/upsert': {
    summary: 'Creates a task, or updates it. A revision never goes down.',
    params: Strict({
      taskId: Optional(Id),
      ownerClientInstanceId: Optional(Name),
      revision: Optional(Count),
      title: Optional(Note),
      brief: Optional(Type.String()),
    }),
    result: Type.Object({ taskId: Id, ...Journaled }),
  },
  'reconcile/omp': {
    summary: 'Takes a task over at the revision that the caller knows, and clears `needsReconciliation` on its runs.',
    params: Strict({ taskId: Id, revision: Count }),
    result: Type.Object({
      taskId: Id,
      newOwnerClientInstanceId: Type.String(),
      reconciledRunIds: Type.Array(Id),
      ...Journaled,
    }),
  },
  'task/get': {
    summary: 'Gives one task.',
    params: Strict({ taskId: Id }),
    result: Task,
  },
  'task/list': {
    summary: 'Lists tasks, newest first.',
    params: Strict({ idPrefix: Optional(IdPrefix), ...PageRequest }),
    result: Type.Object({ tasks: Type.Array(Task), ...PageResult }),
  },
  'profile/register': {
    summary: 'Stores how to launch a worker. Profiles never change; the same content gives the same profile.',
    params: Strict({
      adapter: Name,
      model: Optional(Nullable(Name)),
      startupOptions: Optional(Type.Record(Type.String(), JsonObject)),
      source: Optional(Name),
      environmentAllowlist: Optional(Type.Array(VariableName, { maxItems: 256 })),
      permissionEnvelope: Optional(Strict({ mode: Optional(PermissionModeName) })),
    }),
    result: Type.Object({ profileId: Id, fingerprint: Type.String(), ...Journaled }),
  },
  'worker/create': {
    summary: 'Creates a worker from a profile. An adapter that is not installed may be named without one.',
    params: Strict({
      profileId: Optional(Id),
      fingerprint: Optional(Name),
      adapter: Optional(Name),
      model: Optional(Nullable(Name)),
      parentWorkerId: Optional(Id),
    }),
    result: Type.Object({ workerId: Id, ...Journaled }),
  },
  'worker/get': {
    summary: 'Gives one worker.',
    params: Strict({ workerId: Id }),
    result: Worker,
  },
  'worker/list': {
    summary: 'Lists workers, oldest first.',
    params: Strict(PageRequest),
    result: Type.Object({ workers: Type.Array(Worker), ...PageResult }),
  },
};
