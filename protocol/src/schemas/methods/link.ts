// What one daemon asks of another that runs workers for it. Any call may be repeated after a lost answer. The params
// take unknown keys, so that a later release can add some.
import { Type } from 'typebox';
import type { Static } from 'typebox';
import { LIMITS } from '../../limits.js';
import { FORWARDED_METHODS } from '../../link.js';
import { AdapterCapabilities } from '../../plugin/manifest.js';
import {
  Count,
  Directory,
  Dollars,
  Id,
  JsonObject,
  Name,
  Nullable,
  OnApproval,
  PermissionModeName,
  Requester,
  Variables,
} from '../common.js';
import { MessageKind } from '../records.js';

const { Object: Shape, Optional } = Type;

const ObjectId = Type.String({ pattern: '^[0-9a-f]{40}([0-9a-f]{24})?$', title: "the id of one of git's objects" });
const Path = Type.String({ pattern: '^/[^\\u0000]*$', maxLength: 4096, title: 'an absolute path' });

/** A workspace's HEAD and files. `commit` has those files, on top of that HEAD. */
const Work = Shape({ commit: ObjectId, head: ObjectId, tree: ObjectId });

export type LinkWork = Static<typeof Work>;

const FileText = Type.String({ maxLength: LIMITS.configBytes });

/** What makes work there come out as it would on the other side. */
const RepositorySettings = Shape({
  /** `.omp/crew.json` as it is committed. It counts there as any project's config does. */
  projectConfig: Nullable(FileText),
  /** The ignore rules that are in no commit. */
  excludes: FileText,
  /** Values of git's config, by key. The machine takes only those of `GIT_SETTINGS`. */
  git: Type.Record(Type.String(), Type.String({ maxLength: 1024 })),
});
export type RepositorySettings = Static<typeof RepositorySettings>;

/** What is asked of a run. The machine's config fills in the rest, and can only lower the limits. */
const Asked = {
  adapter: Name,
  model: Nullable(Name),
  permissionMode: Nullable(PermissionModeName),
  startupOptions: JsonObject,
  tokenLimit: Nullable(Count),
  costLimitUsd: Optional(Dollars),
};

/** What `crewd proxy --check` prints. A vendor that is missing has no program, and one that does not start no version. */
export const MachineReadiness = Shape({
  version: Name,
  linkVersion: Count,
  places: Count,
  vendors: Type.Array(
    Shape({
      adapter: Name,
      title: Name,
      program: Nullable(Path),
      version: Nullable(Name),
      remedy: Type.String({ maxLength: 1024 }),
    }),
    { maxItems: 1024 },
  ),
});

const Brief = { revision: Count, text: Type.String() };

export const LINK_METHODS = {
  'link/environment': {
    summary: 'Gives the daemon the variables of a new login on its own machine, for the workers that it starts.',
    params: Shape({ callerEnv: Variables }),
    result: Shape({}),
  },
  'link/hello': {
    summary: 'Makes this connection the only one that may start runs, and describes the machine.',
    params: Shape({ settings: RepositorySettings }),
    result: Shape({
      linkVersion: Count,
      repository: Path,
      /** The commit that the latest run there started at. */
      latest: Nullable(ObjectId),
      places: Count,
      sessions: Count,
      /** The names of the adapters whose vendors are installed. */
      adapters: Type.Array(Name, { maxItems: 1024 }),
    }),
  },
  'link/ping': { summary: 'Shows that the link is alive.', params: Shape({}), result: Shape({}) },
  'link/check': {
    summary: 'Gives the terms that a run would have there, or refuses it.',
    params: Shape({
      ...Asked,
      role: Requester.properties.role,
      settings: RepositorySettings,
      needsPlace: Type.Boolean(),
    }),
    result: Shape({
      model: Nullable(Name),
      permissionMode: PermissionModeName,
      tokenLimit: Nullable(Count),
      costLimitUsd: Optional(Dollars),
      capabilities: AdapterCapabilities,
      warnings: Type.Array(Type.String(), { maxItems: 1024 }),
    }),
  },
  'link/start': {
    summary: 'Starts a run under the ids that it has on the other side, unless that has been done.',
    params: Shape({
      ...Asked,
      runId: Id,
      taskId: Id,
      leaseId: Id,
      first: Optional(Shape({ messageId: Id, text: Type.String() })),
      resumeSessionId: Optional(Type.String()),
      isScheduled: Type.Boolean(),
      directory: Optional(Directory),
      onApproval: Optional(OnApproval),
      brief: Optional(Shape({ ...Brief, isInPrompt: Type.Boolean() })),
      /** What the workspace is made with, if it is not there. */
      work: Work,
      /** Whether that has no worker's changes, and so may fill the cache of prepare steps. */
      isFromMain: Type.Boolean(),
    }),
    result: Shape({}),
  },
  'link/events': {
    summary: "Gives a run's next events. With `waits`, it only waits until there are some.",
    params: Shape({ runId: Id, afterSequence: Count, waits: Optional(Type.Boolean()) }),
    result: Shape({
      events: Type.Array(Shape({ type: Type.String(), payload: JsonObject })),
      cursor: Count,
      /** `unknown`: it has no such run. `over`: the run has ended, its worker is gone, and these are its last events. */
      progress: Type.Enum(['unknown', 'more', 'current', 'over']),
      /** Whether it was ended by the death of the daemon there. */
      isCutShort: Type.Boolean(),
      attachSocket: Nullable(Path),
      capabilities: Nullable(AdapterCapabilities),
    }),
  },
  'link/brief': {
    summary: "Stores a revision of a task's brief, unless it has that or a later one.",
    params: Shape({ taskId: Id, ...Brief }),
    result: Shape({}),
  },
  'link/send': {
    summary: 'Takes a message under its id, unless it has it. With no `text`, it is otherwise refused.',
    params: Shape({
      runId: Id,
      messageId: Id,
      kind: MessageKind,
      text: Nullable(Type.String()),
      replyTo: Nullable(Id),
    }),
    result: Shape({}),
  },
  'link/end': {
    summary: 'Ends a run as it has ended on the other side, and stops its worker.',
    params: Shape({ runId: Id, state: Type.Enum(['succeeded', 'failed', 'cancelled', 'lost']) }),
    result: Shape({}),
  },
  'link/forward': {
    summary: 'Calls a method that only the side with the worker can answer, in the role of its caller.',
    params: Shape({ role: Requester.properties.role, method: Type.Enum(FORWARDED_METHODS), params: JsonObject }),
    result: JsonObject,
  },
  'link/collect': {
    summary: "Records a workspace's files as a commit to fetch. `work` is null if there is no workspace.",
    params: Shape({ leaseId: Id }),
    result: Shape({ work: Nullable(Work), problem: Nullable(Type.String()) }),
  },
  'link/apply': {
    summary: 'Makes in a workspace, if it is there, the change that was made in its copy on the other side.',
    params: Shape({ leaseId: Id, from: Work, to: Work }),
    result: Shape({}),
  },
  'link/release': {
    summary: 'Removes a workspace. What it holds beyond `known` is saved, and given as `saved`.',
    params: Shape({ leaseId: Id, known: Work }),
    result: Shape({ saved: Nullable(ObjectId) }),
  },
};
