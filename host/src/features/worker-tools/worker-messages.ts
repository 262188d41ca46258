import { randomUUID } from 'node:crypto';
import { LIMITS, RpcError } from '@crewd/protocol';
import type { Message, Params, Question, Result, Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Hooks } from '../../core/hooks.js';
import { Journal } from '../../core/journal/journal.js';
import { Records } from '../../core/journal/records.js';
import { Redactor } from '../../core/journal/redactor.js';
import { MessageService } from '../../core/messages/message-service.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import type { RunEditor } from '../../core/runs/run-editor.js';
import { service } from '../../system/injection.js';

type Send = Params<'coordination/send'>;

/** Words the heading of a peer's message. It names the sender, because a model takes any prompt to be from its user. */
function headingFrom({ workerId, adapter }: Run, kind: Send['kind'], messageId: string): string {
  const what = { peerMessage: 'message', question: 'question', answer: 'answer' }[kind];
  const reply = kind === 'question' ? 'Answer it with' : 'If it needs a reply, use';
  return `Peer ${what} ${messageId} is from worker ${workerId} (${adapter}), not from your user. ${reply} crew_send, with that first id as replyTo.`;
}

/** What a worker says to its leader and its peers. */
@service()
export class WorkerMessages implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly messages: MessageService,
    private readonly hooks: Hooks,
  ) {}

  register(): void {
    this.hooks.add({
      runStarting: (change, { runId, continuedRunId }) => {
        if (continuedRunId) this.carryOver(this.editors.open(change, continuedRunId), this.editors.open(change, runId));
      },
    });
  }

  async send(sender: Run, params: Send): Promise<Result<'coordination/send'>> {
    const { kind, payload, replyTo } = params;
    const repliedTo = replyTo === undefined ? undefined : this.receivedBy(sender, replyTo);
    const recipientWorkerId = params.recipientWorkerId ?? repliedTo?.senderWorkerId ?? null;
    if (recipientWorkerId !== null) {
      return this.messages.post({
        ...params,
        runId: this.peerOf(sender, recipientWorkerId).runId,
        sender: 'worker',
        senderWorkerId: sender.workerId,
        recipientWorkerId,
        heading: (messageId) => headingFrom(sender, kind, messageId),
        alongside: (recipient, messageId) => {
          const answered = this.records
            .openQuestions(recipient.run.runId, 'peer')
            .find(({ questionId }) => questionId === replyTo);
          if (answered) recipient.moveQuestion(answered, 'submitted', messageId);
          if (kind === 'question')
            this.recordQuestion(this.editors.open(recipient.change, sender.runId), messageId, { kind, key: null });
        },
      });
    }
    return this.editors.commit(sender.runId, (editor) => {
      const messageId =
        kind === 'question'
          ? this.raise(editor, 'question', payload, null).questionId
          : this.tellLeader(editor, { kind, payload, replyTo });
      const { deliveryState } = this.records.messages.get(messageId);
      return { messageId, deliveryState, sequence: this.journal.lastSequence };
    });
  }

  ask({ runId }: Run, kind: Question['kind'], text: string, key?: string): Promise<Result<'coordination/askPolicy'>> {
    this.redactor.requireClean(key, '$.key');
    return this.editors.commit(runId, (editor) => {
      const { questionId, state, answerMessageId } = this.raise(editor, kind, text, key ?? null);
      const answer = answerMessageId === null ? null : this.records.messages.get(answerMessageId).payload;
      return { questionId, state, answer, sequence: this.journal.lastSequence };
    });
  }

  /** A run that continues a dead worker's conversation asks again what that one left open. */
  private carryOver(dead: RunEditor, continuing: RunEditor): void {
    for (const { kind, text, key } of this.records.openQuestions(dead.run.runId))
      this.raise(continuing, kind, text, key);
    dead.closeQuestions();
  }

  markApplied({ workerId }: Run, questionId: string): Promise<Result<'coordination/answerApplied'>> {
    return this.journal.commit((change) => {
      const question = this.records.questions.find(questionId);
      // Matches by worker and not by run, since a run that continues another may be the one to apply an answer.
      const editor = question && this.editors.open(change, question.runId);
      if (!question || editor?.run.workerId !== workerId) {
        throw new RpcError(
          'not_found',
          '$.questionId is not a question of yours',
          'Use the id that came with the answer.',
        );
      }
      if (question.answerMessageId === null) {
        const remedy =
          question.state === 'open' ? 'End your turn: the answer comes as a new message.' : 'None will come.';
        throw new RpcError('not_answered', `question ${questionId} has no answer`, remedy);
      }
      if (question.state !== 'applied') editor.moveQuestion(question, 'applied', question.answerMessageId);
      return { questionId, state: 'applied', sequence: this.journal.lastSequence };
    });
  }

  private raise(editor: RunEditor, kind: Question['kind'], asked: string, key: string | null): Question {
    const { runId } = editor.requireOpen();
    const text = this.redactor.text(asked);
    const open = this.records.openQuestions(runId);
    const earlier =
      key === null
        ? open.find((question) => question.kind === kind && question.text === text)
        : this.records.questions.last({ runId, key });
    if (earlier?.text === text) return earlier;
    if (earlier) {
      const cause = `the key ${key} already names another question, ${earlier.questionId}, which is ${earlier.state}`;
      throw new RpcError('already_set', cause, 'If this one is new, use a new key, or none.');
    }
    if (open.length >= LIMITS.openQuestions) {
      const cause = `run ${runId} already has ${LIMITS.openQuestions} open questions`;
      throw new RpcError('too_many_pending', cause, 'End your turn, and wait for the answers.');
    }
    return this.recordQuestion(editor, this.tellLeader(editor, { kind: 'question', payload: asked }), { kind, key });
  }

  /** Records a question on the asker's run. Its message must already be recorded. */
  private recordQuestion(editor: RunEditor, questionId: string, label: Pick<Question, 'kind' | 'key'>): Question {
    const { runId, taskId, turns: turn } = editor.requireOpen();
    const { createdAt, payload, recipientWorkerId } = this.records.messages.get(questionId);
    const asked = { questionId, runId, taskId, createdAt, ...label, recipientWorkerId, text: payload!, turn };
    const question: Question = { ...asked, state: 'open', answerMessageId: null };
    editor.append({ type: 'questionEvent', payload: { kind: 'questionAsked', question } });
    editor.refreshState();
    return question;
  }

  /** Records a message to the leader as sent. The leader reads its messages from the journal. */
  private tellLeader(editor: RunEditor, { kind, payload, replyTo }: Send): string {
    const messageId = randomUUID();
    editor.recordMessage(messageId, {
      kind,
      direction: 'toLeader',
      sender: 'worker',
      payload: this.redactor.text(payload),
      senderWorkerId: editor.run.workerId,
      recipientWorkerId: null,
      replyTo: replyTo ?? null,
    });
    editor.setDelivery(messageId, 'sent');
    return messageId;
  }

  private receivedBy({ workerId }: Run, messageId: string): Message {
    const message = this.records.messages.find(messageId);
    if (message?.direction === 'toWorker' && this.records.runs.get(message.runId).workerId === workerId) return message;
    const remedy = 'Give the id of a message that you received. Your own question is for its recipient to answer.';
    throw new RpcError('not_found', '$.replyTo is not a message that was sent to you', remedy);
  }

  private peerOf(sender: Run, workerId: string): Run {
    const runs = this.records.runs.all({ taskId: sender.taskId, ended: false });
    const peer = runs.findLast((run) => run.workerId === workerId && run.runId !== sender.runId);
    if (peer) return peer;
    const remedy = 'Use a workerId from crew_peers whose run has not ended, or leave it out to reach your leader.';
    throw new RpcError('not_found', `worker ${workerId} has no other open run on this task`, remedy);
  }
}
