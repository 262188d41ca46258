import { RpcError } from '@crewd/protocol';
import type { Params, Question, Result } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Records } from '../journal/records.js';
import type { Caller } from '../rpc/caller.js';
import type { Methods, Router } from '../rpc/router.js';
import { requireDeliverable } from '../runs/prompts.js';
import type { RunEditor } from '../runs/run-editor.js';
import { Tasks } from '../tasks/tasks.js';
import { Mailroom } from './mailroom.js';

type Send = Params<'message/send'>;

/** Enough of a question for its asker to know which is meant. */
const QUOTED_CHARS = 200;

function headingOfAnswer({ questionId, text }: Question): string {
  const quoted = `${text.slice(0, QUOTED_CHARS)}${text.length > QUOTED_CHARS ? '…' : ''}`;
  return `This answers your question ${questionId}. Once you have acted on it, call crew_answer_applied. You asked: "${quoted}"`;
}

/** The leader's messages to a worker. */
@singleton()
export class MessageMethods implements Methods {
  constructor(
    private readonly records: Records,
    private readonly tasks: Tasks,
    private readonly mailroom: Mailroom,
  ) {}

  register(router: Router): void {
    router.add('message/send', 'lead', (params, caller) => this.send(params, caller));
    router.add('message/list', 'read', ({ runId, ...page }) => {
      this.records.runs.get(runId);
      const { items, nextCursor } = this.records.messages.page({ 'run_id = ?': runId }, page);
      return { messages: items, nextCursor };
    });
    router.add('question/list', 'read', ({ runId, pending, ...page }) => {
      const { items, nextCursor } = this.records.questions.page(
        { 'run_id = ?': runId, 'pending = ?': pending, 'of_peer = ?': false },
        page,
      );
      return { questions: items, nextCursor };
    });
  }

  private async send(params: Send, caller: Caller): Promise<Result<'message/send'>> {
    const { runId, taskId, senderWorkerId, recipientWorkerId } = params;
    requireDeliverable(params.payload, '$.payload');
    if (taskId !== undefined && taskId !== this.records.runs.get(runId).taskId) {
      throw new RpcError('invalid_params', `$.taskId is not the task of run ${runId}`, 'Leave it out.');
    }
    for (const workerId of [senderWorkerId, recipientWorkerId]) if (workerId) this.records.workers.get(workerId);
    const question = this.questionAnsweredBy(params);
    if (question && senderWorkerId === this.records.runs.get(runId).workerId) {
      throw new RpcError('invalid_params', 'a worker cannot answer its own question', 'Leave senderWorkerId out.');
    }
    const replyTo = question?.questionId ?? params.replyTo;
    if (replyTo) this.records.messages.get(replyTo);
    return this.mailroom.post({
      ...params,
      sender: 'leader',
      replyTo,
      heading: question && (() => headingOfAnswer(question)),
      alongside: (editor, messageId) => {
        this.tasks.claim(editor.change, editor.run.taskId, caller);
        if (question) this.recordAnswer(editor, question.questionId, messageId);
      },
    });
  }

  /** An `answer` that names no question is for the one that is open. Among several, Crew does not guess. */
  private questionAnsweredBy({ runId, kind, replyTo }: Send): Question | undefined {
    if (replyTo !== undefined) {
      const question = this.records.questions.find(replyTo);
      if (question?.recipientWorkerId !== null) return undefined;
      if (question.runId === runId) return question;
      throw new RpcError('invalid_params', `question ${replyTo} was asked by run ${question.runId}`, 'Send it there.');
    }
    const open = kind === 'answer' ? this.records.openQuestions(runId) : [];
    if (open.length <= 1) return open[0];
    const cause = `run ${runId} has ${open.length} open questions`;
    throw new RpcError('invalid_params', cause, 'Name the one that this answers in replyTo; question/list has them.');
  }

  private recordAnswer(editor: RunEditor, questionId: string, answerMessageId: string): void {
    const asked = this.records.questions.get(questionId);
    if (asked.state !== 'open') {
      const remedy = `To say more, use \`crewd send ${asked.runId} TEXT\`.`;
      throw new RpcError(
        'invalid_params',
        `question ${questionId} is already ${asked.state === 'closed' ? 'closed' : 'answered'}`,
        remedy,
      );
    }
    editor.moveQuestion(asked, 'submitted', answerMessageId);
    if (this.records.messages.get(questionId).deliveryState === 'sent') editor.setDelivery(questionId, 'acknowledged');
  }
}
