import { Type } from 'typebox';
import { LIMITS } from '../../limits.js';
import { Count, Id, Journaled, Name, Nullable, PageRequest, PageResult, Quick, Strict, Variables } from '../common.js';
import { Brief, BriefStanding, Dismissable, InboxItem, Project, Report, Verification } from '../delegation.js';

const { Optional } = Type;

const Revision = Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER });
const Inbox = { items: Type.Array(InboxItem), omitted: Count };
/** `stale` is true if the workspace's files differ from the verified tree, and null once the workspace is gone. */
const Verified = Type.Object({ ...Verification.properties, stale: Nullable(Type.Boolean()) });

export const ContextRequest = {
  role: Optional(Type.Enum(['worker', 'reviewer', 'leader'])),
  since: Optional(Type.String({ pattern: '^[0-9]{1,15}-[0-9a-f]{6}$', title: 'the cursor of an earlier context' })),
  maxChars: Optional(Type.Integer({ minimum: 0, maximum: LIMITS.contextBytes })),
};

export const DELEGATION_METHODS = {
  'brief/get': {
    summary: "Gives the exact text of a task's brief, by default the latest revision, checked against its hash.",
    params: Strict({ taskId: Id, revision: Optional(Revision) }),
    result: Type.Object({ ...Brief.properties, text: Type.String() }),
  },
  'brief/revise': {
    summary:
      "Stores a revision of a task's brief, and tells its live workers. If the text is unchanged, no revision is made.",
    params: Strict({ taskId: Id, text: Type.String() }),
    result: Type.Object({
      ...Brief.properties,
      changed: Type.Boolean(),
      runs: Type.Array(BriefStanding),
      ...Journaled,
    }),
  },
  'brief/status': {
    summary: "Says which of a task's open runs have adopted its latest brief.",
    params: Strict({ taskId: Id }),
    result: Type.Object({ ...Brief.properties, runs: Type.Array(BriefStanding) }),
  },
  'task/note': {
    summary: 'Appends a note to a task, for whoever reads its context later. No worker is told.',
    params: Strict({ taskId: Id, text: Type.String() }),
    result: Type.Object({ noteId: Id, ...Journaled }),
  },
  'task/context': {
    summary: 'Gives a bounded view of a task that names every open decision. `maxChars` 0 means the largest size.',
    params: Strict({ taskId: Id, ...ContextRequest }),
    result: Type.Object({
      text: Type.String(),
      cursor: Type.String(),
      /** The number of entries that were left out entirely, and the total number of characters left out. */
      omitted: Type.Object({ entries: Count, chars: Count }),
    }),
  },
  'report/list': {
    summary: 'Lists the reports that workers have filed, newest first.',
    params: Strict({ runId: Optional(Id), taskId: Optional(Id), ...PageRequest }),
    result: Type.Object({ reports: Type.Array(Report), ...PageResult }),
  },
  'workspace/verify': {
    summary:
      "Runs `verify.command` in a fresh checkout of a run's latest reported files, or else of its current files.",
    params: Strict({
      runId: Id,
      /** Verifies the run's current files, even if the run has filed a report. */
      current: Optional(Type.Boolean()),
      /** Waits for this verification instead of starting one. */
      verificationId: Optional(Id),
      /** How long to wait for the verdict before answering with the state `running`. */
      timeoutMs: Optional(Type.Integer({ minimum: 0, maximum: LIMITS.timeoutMs })),
      callerEnv: Optional(Variables),
    }),
    result: Type.Object({ ...Verified.properties, ...Journaled }),
  },
  'verification/list': {
    summary: "Lists the verifications of a run's workspace, newest first.",
    params: Strict({ runId: Id, ...PageRequest }),
    result: Type.Object({ verifications: Type.Array(Verified), ...PageResult }),
  },
  'inbox/list': {
    summary: 'Lists the items that wait for the leader or the person, oldest first. `all` reads every repository.',
    params: Strict({
      quick: Optional(Quick),
      /** Adds `wholeText` to the items that have more than their `detail`. */
      whole: Optional(Type.Boolean()),
      taskId: Optional(Id),
      all: Optional(Type.Boolean()),
      limit: PageRequest.limit,
    }),
    /** `unread` holds one reason for each repository whose records could not be read. */
    result: Type.Object({ ...Inbox, unread: Type.Array(Type.String()) }),
  },
  'inbox/catchUp': {
    summary: 'Gives a leader the inbox once. Later calls by the same leader return no items.',
    params: Strict({}),
    result: Type.Object(Inbox),
  },
  'inbox/dismiss': {
    summary: 'Takes a question, a report, a timeout or an unknown delivery out of the inbox. No worker is told.',
    params: Strict({ id: Id }),
    result: Type.Object({ id: Id, kind: Dismissable, ...Journaled }),
  },
  'project/add': {
    summary: 'Names a repository, given by its absolute path, or by a git URL that is cloned under the state root.',
    params: Strict({ source: Type.String({ minLength: 1, maxLength: 4096 }), name: Optional(Name) }),
    result: Type.Object({ ...Project.properties, added: Type.Boolean() }),
  },
  'project/list': {
    summary: 'Lists the named repositories.',
    params: Strict({}),
    result: Type.Object({ projects: Type.Array(Project) }),
  },
  'project/remove': {
    summary: "Forgets a repository's name. It deletes nothing.",
    params: Strict({ name: Name }),
    result: Project,
  },
};
