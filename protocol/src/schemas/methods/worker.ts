import { Type } from 'typebox';
import type { TString } from 'typebox';
import { LIMITS } from '../../limits.js';
import { Count, Id, Journaled, Name, Note, Nullable, PageRequest, RedactedText, Strict } from '../common.js';
import { CheckOutcome, Report } from '../delegation.js';
import { ReviewVerdict } from '../plans.js';
import { Artifact, DeliveryState, Lease, Run, Task } from '../records.js';
import { Question } from '../requests.js';
import { ContextRequest, DELEGATION_METHODS } from './delegation.js';
import { WORKSPACE_METHODS } from './workspaces.js';

const { Optional } = Type;

function Text(description: string): TString {
  return Type.String({ description });
}

const Peer = Type.Pick(Run, ['runId', 'workerId', 'adapter', 'model', 'state']);
const Asked = Type.Object({
  questionId: Id,
  state: Question.properties.state,
  answer: Nullable(RedactedText),
  ...Journaled,
});

/** What a worker may call, each also an MCP tool. Its model reads the summaries and the descriptions. */
export const WORKER_METHODS = {
  'coordination/task': {
    tool: 'crew_task',
    summary: 'Gives your task and its brief, and your own run id, worker id and workspace.',
    params: Strict({ offset: Optional({ ...Count, description: 'To read on in a long brief: its nextOffset.' }) }),
    result: Type.Object({
      ...Type.Pick(Task, ['taskId', 'title', 'revision']).properties,
      runId: Id,
      workerId: Id,
      parentWorkerId: Nullable(Id),
      workspacePath: Type.String(),
      brief: Nullable(Type.Object({ revision: Count, text: Type.String(), nextOffset: Nullable(Count) })),
      /** Notes from the steps that prepared the workspace. */
      workspaceNotes: Type.Array(RedactedText),
    }),
  },
  'coordination/briefAdopt': {
    tool: 'crew_brief_adopt',
    summary: 'Confirms that you have read the latest revision of your brief, and now work to it.',
    params: Strict({ revision: Type.Integer({ minimum: 1, description: 'The revision of the brief in crew_task.' }) }),
    result: Type.Object({ revision: Count, ...Journaled }),
  },
  'coordination/context': {
    tool: 'crew_context',
    summary: 'Gives a short view of your task: its brief, open decisions, answers, notes and verifications.',
    params: Strict(ContextRequest),
    result: DELEGATION_METHODS['task/context'].result,
  },
  'coordination/note': {
    tool: 'crew_note',
    summary: 'Leaves a note on your task, for whoever works on it or reviews it later.',
    params: Strict({ text: Text('The note, at most 64 KiB.') }),
    result: DELEGATION_METHODS['task/note'].result,
  },
  'coordination/report': {
    tool: 'crew_report',
    summary: 'Reports on your work. It describes your files as they are now, so file it after your last edit.',
    params: Strict({
      summary: Text('What you did, and what is left. At most 64 KiB.'),
      checks: Optional(
        Type.Array(Strict({ name: { ...Note, description: 'Such as the command.' }, outcome: CheckOutcome }), {
          maxItems: LIMITS.reportChecks,
          description: 'What you ran yourself.',
        }),
      ),
      nextAction: Optional({ ...Note, description: 'What should happen next, and who should do it.' }),
    }),
    result: Type.Object({ ...Type.Pick(Report, ['reportId', 'briefRevision', 'tree']).properties, ...Journaled }),
  },
  'coordination/review': {
    tool: 'crew_review',
    summary: 'Gives your verdict, if you were asked to review work. Then end your turn.',
    params: Strict({
      verdict: ReviewVerdict,
      findings: Optional(Text('What the author must change, and why. Needed to reject. At most 64 KiB.')),
    }),
    result: Type.Object({ verdict: ReviewVerdict, ...Journaled }),
  },
  'coordination/peers': {
    tool: 'crew_peers',
    summary: 'Lists the other runs on your task, newest first.',
    params: Strict({ cursor: PageRequest.cursor }),
    result: Type.Object({ peers: Type.Array(Peer), nextCursor: Nullable(Type.String()) }),
  },
  'coordination/peerWorkspace': {
    tool: 'crew_peer_workspace',
    summary: 'Gives the directory that a peer works in. Read it; do not write there.',
    params: Strict({ peerRunId: Id }),
    result: Type.Pick(Lease, ['path', 'mode', 'isolationKind', 'state']),
  },
  'coordination/send': {
    tool: 'crew_send',
    summary:
      'Sends a message to a peer, or to your leader. A reply comes as a new message, once you have ended your turn.',
    params: Strict({
      kind: Type.Enum(['peerMessage', 'question', 'answer'], { description: 'peerMessage is any plain message.' }),
      payload: Text('The text, at most 64 KiB.'),
      recipientWorkerId: Optional({ ...Id, description: 'From crew_peers. Leave it out to reach your leader.' }),
      replyTo: Optional({ ...Id, description: 'The message that this replies to. It goes to its sender.' }),
    }),
    result: Type.Object({ messageId: Id, deliveryState: DeliveryState, ...Journaled }),
  },
  'coordination/askPolicy': {
    tool: 'crew_ask_policy',
    summary: 'Asks your leader for a decision. The answer comes as a new message, once you have ended your turn.',
    params: Strict({
      question: Text('The question, at most 64 KiB.'),
      key: Optional({ ...Name, description: 'A short name for it. The same key again is the same question.' }),
    }),
    result: Asked,
  },
  'coordination/answerApplied': {
    tool: 'crew_answer_applied',
    summary: 'Confirms that you have acted on the answer to a question of yours.',
    params: Strict({ questionId: Id }),
    result: Type.Object({ questionId: Id, state: Question.properties.state, ...Journaled }),
  },
  'coordination/reportBlocked': {
    tool: 'crew_report_blocked',
    summary: 'Tells your leader that you cannot go on. Then end your turn: the answer comes as a new message.',
    params: Strict({ reason: Text('What stands in the way, and what you need.') }),
    result: Asked,
  },
  'coordination/requestChild': {
    tool: 'crew_request_child',
    summary:
      'Asks your leader for a helping worker. The decision comes as a new message, once you have ended your turn.',
    params: Strict({ reason: Text('What the helper should do, and why.') }),
    result: Type.Object({ requestId: Id, ...Journaled }),
  },
  'coordination/publishArtifact': {
    tool: 'crew_publish_artifact',
    summary: 'Stores a copy of a file in your workspace, for your leader and your peers.',
    params: Strict({
      artifactRef: Type.String({ minLength: 1, maxLength: 4096, description: "The file's path." }),
      description: Optional(Note),
    }),
    result: Type.Object({ ...Type.Pick(Artifact, ['artifactId', 'sha256', 'byteLength']).properties, ...Journaled }),
  },
  'coordination/artifactList': {
    tool: 'crew_artifact_list',
    summary: 'Lists the files and patches stored for your task, oldest first.',
    params: Strict({ kind: Optional(Artifact.properties.kind), ...PageRequest }),
    result: WORKSPACE_METHODS['artifact/list'].result,
  },
  'coordination/artifactFetch': {
    tool: 'crew_artifact_fetch',
    summary: "Gives a piece of one of your task's artifacts. Go on from `nextOffset` until it is `complete`.",
    params: Strict({
      artifactId: Id,
      offset: Optional(Count),
      length: Optional(Type.Integer({ minimum: 1, maximum: LIMITS.workerTextBytes })),
    }),
    result: WORKSPACE_METHODS['artifact/fetch'].result,
  },
};
