import { RpcError } from '@crewd/protocol';
import type { Params, Question, Result } from '@crewd/protocol';
import { service } from '../../system/injection.js';
import { clip } from '../../system/text.js';
import type { Service } from '../feature.js';
import { Records } from '../journal/records.js';
import type { Actor } from '../rpc/actor.js';
import type { Router } from '../rpc/router.js';
import type { RunEditor } from '../runs/run-editor.js';
import { Tasks } from '../runs/tasks.js';
import { requireDeliverable } from '../runs/text-limits.js';
import { MessageService } from './message-service.js';

type Send = Params<'message/send'>;

/** How much of a question its answer quotes, so that the worker knows which question is meant. */
const QUOTED_CHARS = 200;

function headingOfAnswer({ questionId, text }: Question): string {
  const quoted = clip(text, QUOTED_CHARS);
  return `This answers your question ${questionId}. Once you have acted on it, call crew_answer_applied. You asked: "${quoted}"`;
}

/** The leader's messages to a worker. */
@service()
export class MessageMethods implements Service {
  constructor(
    private readonly records: Records,
    private readonly tasks: Tasks,
    private readonly messages: MessageService,
  ) {}

  register(router: Router): void {
    router.add('message/send', 'lead', (params, actor) => this.send(params, actor));
    router.add('message/list', 'read', ({ runId, ...page }) => {
      this.records.runs.get(runId);
      const { items, nextCursor } = this.records.messages.page({ runId }, page);
      return { messages: items, nextCursor };
    });
    router.add('question/list', 'read', ({ runId, pending, ...page }) => {
      const { items, nextCursor } = this.records.questions.page({ runId, pending, ofPeer: false }, page);
      return { questions: items, nextCursor };
    });
  }

  private async send(params: Send, actor: Actor): Promise<Result<'message/send'>> {
    const { runId, taskId, senderWorkerId, recipientWorkerId } = params;
    requireDeliverable(params.payload, '$.payload');
    if (taskId !== undefined && taskId !== this.records.runs.get(runId).taskId) {
      throw new RpcError('params_conflict', `$.taskId is not the task of run ${runId}`, 'Leave it out.');
    }
    for (const workerId of [senderWorkerId, recipientWorkerId]) if (workerId) this.records.workers.get(workerId);
    const question = this.questionAnsweredBy(params);
    if (question && senderWorkerId === this.records.runs.get(runId).workerId) {
      throw new RpcError('not_allowed', 'a worker cannot answer its own question', 'Leave senderWorkerId out.');
    }
    const replyTo = question?.questionId ?? params.replyTo;
    if (replyTo) this.records.messages.get(replyTo);
    return this.messages.post({
      ...params,
      sender: 'leader',
      replyTo,
      heading: question && (() => headingOfAnswer(question)),
      alongside: (editor, messageId) => {
        this.tasks.claim(editor.change, editor.run.taskId, actor);
        if (question) this.recordAnswer(editor, question.questionId, messageId);
      },
    });
  }

  /**
   * Finds the question that a message answers. An `answer` with no `replyTo` is for the only open question, and is
   * refused if there are several.
   */
  private questionAnsweredBy({ runId, kind, replyTo }: Send): Question | undefined {
    if (replyTo !== undefined) {
      const question = this.records.questions.find(replyTo);
      if (question?.recipientWorkerId !== null) return undefined;
      if (question.runId === runId) return question;
      throw new RpcError('params_conflict', `question ${replyTo} was asked by run ${question.runId}`, 'Send it there.');
    }
    const open = kind === 'answer' ? this.records.openQuestions(runId) : [];
    if (open.length <= 1) return open[0];
    const cause = `run ${runId} has ${open.length} open questions`;
    throw new RpcError('ambiguous', cause, 'Name the one that this answers in replyTo; question/list has them.');
  }

  private recordAnswer(editor: RunEditor, questionId: string, answerMessageId: string): void {
    const asked = this.records.questions.get(questionId);
    if (asked.state !== 'open') {
      const remedy = `To say more, use \`crewd send ${asked.runId} TEXT\`.`;
      throw new RpcError(
        'already_decided',
        `question ${questionId} is already ${asked.state === 'closed' ? 'closed' : 'answered'}`,
        remedy,
      );
    }
    editor.moveQuestion(asked, 'submitted', answerMessageId);
    if (this.records.messages.get(questionId).deliveryState === 'sent') editor.setDelivery(questionId, 'acknowledged');
  }
}
