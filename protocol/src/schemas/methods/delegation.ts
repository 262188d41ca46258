import { Type } from 'typebox';
import { LIMITS } from '../../limits.js';
import { Count, Id, Journaled, Name, Nullable, PageRequest, PageResult, Strict, Variables } from '../common.js';
import { Brief, BriefStanding, Dismissable, InboxItem, Project, Report, Verification } from '../delegation.js';

const { Optional } = Type;

const Revision = Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER });
const Inbox = { items: Type.Array(InboxItem), omitted: Count };
/** `stale`: the workspace's files are no longer that tree. Null once the workspace is gone. */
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
    summary: "Stores a revision of a task's brief, and tells its live workers. The latest text again writes nothing.",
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
    summary: 'Gives a bounded view of a task, which names every open decision. `maxChars` 0 is the most there can be.',
    params: Strict({ taskId: Id, ...ContextRequest }),
    result: Type.Object({
      text: Type.String(),
      cursor: Type.String(),
      /** Entries that are not shown at all, and all the characters that are not. */
      omitted: Type.Object({ entries: Count, chars: Count }),
    }),
  },
  'report/list': {
    summary: 'Lists what workers claim of their work, newest first.',
    params: Strict({ runId: Optional(Id), taskId: Optional(Id), ...PageRequest }),
    result: Type.Object({ reports: Type.Array(Report), ...PageResult }),
  },
  'workspace/verify': {
    summary:
      "Runs `verify.command` in a fresh checkout of the tree of a run's latest report, or else of its files as they are.",
    params: Strict({
      runId: Id,
      /** Its files as they are, even if it has filed a report. */
      current: Optional(Type.Boolean()),
      /** Starts none, and waits for this one. */
      verificationId: Optional(Id),
      /** After this long it answers with the state `running`. */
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
    summary: 'Lists what is owed to the leader or the person, oldest first. `all` reads every repository.',
    params: Strict({ taskId: Optional(Id), all: Optional(Type.Boolean()), limit: PageRequest.limit }),
    /** `unread`: why a repository's records could not be read, for each such. */
    result: Type.Object({ ...Inbox, unread: Type.Array(Type.String()) }),
  },
  'inbox/catchUp': {
    summary: 'Gives a leader the inbox once. To one that has been given it, it gives no items.',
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
