import { Type } from 'typebox';
import { LIMITS } from '../../limits.js';
import {
  Count,
  Id,
  Journaled,
  Name,
  Nullable,
  PageRequest,
  PageResult,
  RequestedWorkspaceMode,
  Strict,
  Variables,
} from '../common.js';
import { Artifact, Lease } from '../records.js';

const { Optional } = Type;

const Applied = {
  success: Type.Boolean(),
  errorCode: Nullable(Type.Enum(['CONFLICT', 'STALE_REVISION'])),
  conflictArtifactId: Nullable(Id),
  /** The first few conflicts. The conflict report has them all. */
  conflicts: Type.Array(Type.String()),
  /** Null in a repository with no commit. */
  targetRevisionAfter: Nullable(Type.String()),
  ...Journaled,
};

export const WORKSPACE_METHODS = {
  'workspace/acquire': {
    summary:
      'Leases the shared checkout, a worktree or a copy for a run. A shared lease ends with its run; to write, it excludes others.',
    params: Strict({
      runId: Id,
      mode: Lease.properties.mode,
      requestedIsolation: Optional(RequestedWorkspaceMode),
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({ ...Lease.properties, ...Journaled }),
  },
  'workspace/get': {
    summary: 'Gives one lease.',
    params: Strict({ leaseId: Id }),
    result: Lease,
  },
  'workspace/list': {
    summary: 'Lists the leases that were made for a run, oldest first.',
    params: Strict({ runId: Id, ...PageRequest }),
    result: Type.Object({ leases: Type.Array(Lease), ...PageResult }),
  },
  'workspace/inspect': {
    summary: 'Stores everything that was done in a workspace as a patch, and changes nothing there.',
    params: Strict({ leaseId: Id }),
    result: Type.Object({
      patchArtifactId: Id,
      commitCount: Count,
      commitIds: Type.Array(Type.String()),
      dirtyFileCount: Count,
      untrackedFileCount: Count,
      baseRevision: Type.String(),
      currentRevision: Nullable(Type.String()),
      /** Such as `2 files changed, 5 insertions(+)`. */
      summary: Type.String(),
      /** The first few changed files. A binary one has no counts of lines. */
      files: Optional(
        Type.Array(
          Type.Object({
            path: Type.String(),
            oldPath: Optional(Type.String()),
            status: Type.Enum(['added', 'deleted', 'modified', 'renamed']),
            insertions: Nullable(Count),
            deletions: Nullable(Count),
          }),
        ),
      ),
      /** Paths that the patch does not hold, such as a repository inside the workspace. */
      omitted: Type.Array(Type.String()),
      warnings: Type.Optional(Type.Array(Type.String())),
      ...Journaled,
    }),
  },
  'workspace/apply': {
    summary: "Applies a patch, or its commits, to a lease's workspace. A conflict is a result, and changes nothing.",
    params: Strict({
      leaseId: Id,
      strategy: Type.Enum(['applyPatch', 'cherryPick']),
      artifactId: Id,
      expectedTargetRevision: Nullable(Name),
    }),
    result: Type.Object(Applied),
  },
  'workspace/merge': {
    summary:
      "Applies what a run did to the main checkout's files, as far as they lack it. It commits and stages nothing.",
    /** `force` merges even if `verify.command` has not passed on these files. */
    params: Strict({ runId: Id, force: Optional(Type.Boolean()) }),
    result: Type.Object({
      ...Applied,
      patchArtifactId: Id,
      summary: Type.String(),
      omitted: Type.Array(Type.String()),
      warnings: Type.Array(Type.String()),
    }),
  },
  'workspace/release': {
    summary: 'Saves what was not merged under `refs/crew/`, then removes the workspace. What cannot be saved is kept.',
    params: Strict({ leaseId: Id }),
    result: Type.Object({
      released: Type.Boolean(),
      cleanupFailed: Type.Boolean(),
      savedRef: Nullable(Type.String()),
      /** How to get the saved work back, or why the workspace was kept. */
      detail: Nullable(Type.String()),
      ...Journaled,
    }),
  },
  'artifact/list': {
    summary: 'Lists artifacts, oldest first.',
    params: Strict({ kind: Optional(Artifact.properties.kind), taskId: Optional(Id), ...PageRequest }),
    result: Type.Object({ artifacts: Type.Array(Artifact), ...PageResult }),
  },
  'artifact/fetch': {
    summary: "Gives a piece of an artifact's exact bytes, which are checked against their hash.",
    params: Strict({
      artifactId: Id,
      offset: Optional(Count),
      length: Optional(Type.Integer({ minimum: 1, maximum: LIMITS.artifactPieceBytes })),
    }),
    result: Type.Object({
      artifact: Artifact,
      contentBase64: Type.String(),
      nextOffset: Nullable(Count),
      complete: Type.Boolean(),
    }),
  },
};
