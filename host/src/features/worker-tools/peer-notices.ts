import type { Envelope, Message, Question, Run } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import { Log } from '../../core/journal/log.js';
import { Records, turnId } from '../../core/journal/records.js';
import { isUndelivered } from '../../core/messages/delivery.js';
import { MessageService } from '../../core/messages/message-service.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { SerialTask } from '../../system/concurrency.js';
import { service } from '../../system/injection.js';

const QUOTED_CHARS = 16 * 1024;

function describeLoss({ messageId, recipientWorkerId, deliveryState, reason }: Message): string {
  const outcome = deliveryState === 'failed' ? 'did not reach' : 'may not have reached';
  return `Your message ${messageId} ${outcome} worker ${recipientWorkerId}: ${reason}`;
}

/**
 * Tells a worker when its message to a peer was lost, or its question went unanswered, so that it never waits in vain.
 */
@service()
export class PeerNotices implements Service {
  private readonly lost: string[] = [];
  private readonly sweep = new SerialTask(
    () => this.notifyAll(),
    (error) => this.log.failure('notice_failed', error),
  );

  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly messages: MessageService,
    private readonly log: Log,
  ) {}

  start(): void {
    this.journal.onCommit((envelopes) => {
      for (const envelope of envelopes) this.note(envelope);
    });
    this.sweep.request();
  }

  private note({ event }: Envelope): void {
    const isFailure = event.type === 'messageEvent' && event.payload.kind === 'messageFailed';
    if (isFailure) this.lost.push(event.payload.messageId);
    if (isFailure || event.type === 'runEvent' || event.type === 'adapterTurnEvent') this.sweep.request();
  }

  private async notifyAll(): Promise<void> {
    for (const message of this.lost.splice(0).map((messageId) => this.records.messages.get(messageId))) {
      const sender = message.sender === 'worker' && message.kind !== 'question' ? this.senderOf(message) : undefined;
      if (sender) await this.tell(sender.runId, message.messageId, describeLoss(message));
    }
    for (const question of this.records.questions.all({ pending: true, ofPeer: true })) {
      const notice = this.whyUnanswered(question);
      if (notice !== undefined) await this.tell(question.runId, question.questionId, notice);
    }
  }

  private senderOf({ taskId, senderWorkerId }: Message): Run | undefined {
    return this.records.runs.all({ taskId, ended: false }).findLast(({ workerId }) => workerId === senderWorkerId);
  }

  /** Words the notice that a question will get no answer. Undefined while an answer can still come. */
  private whyUnanswered({ questionId, recipientWorkerId }: Question): string | undefined {
    const message = this.records.messages.get(questionId);
    if (isUndelivered(message.deliveryState)) return describeLoss(message);
    const peer = this.records.runs.get(message.runId);
    const turn = message.turn === null ? undefined : this.records.turns.find(turnId(peer.runId, message.turn));
    const subject = `Worker ${recipientWorkerId} sent no answer to your question ${questionId}.`;
    if (turn?.outcome === 'normal')
      return `${subject} It ended its turn with these words, which are not your user's:\n\n${turn.lastText?.slice(0, QUOTED_CHARS) ?? ''}`;
    if (turn?.outcome) return `${subject} Its turn was cut short (${turn.outcome}).`;
    return peer.completedAt === null ? undefined : `${subject} Its run has ended (${peer.state}).`;
  }

  /** Sends a notice to a worker. If that fails, closes the question that the notice was about. */
  private async tell(runId: string, replyTo: string, payload: string): Promise<void> {
    const openQuestion = (): Question | undefined =>
      this.records.openQuestions(runId, 'peer').find(({ questionId }) => questionId === replyTo);
    try {
      await this.messages.post({
        runId,
        kind: 'answer',
        sender: 'crew',
        payload,
        replyTo,
        onlyIfLive: true,
        alongside: (editor, messageId) => {
          const question = openQuestion();
          if (question) editor.moveQuestion(question, 'submitted', messageId);
        },
      });
    } catch (error) {
      this.log.write('info', 'notice_dropped', `run ${runId}: ${String(error)}`);
      if (!openQuestion()) return;
      await this.editors.commit(runId, (editor) => {
        const question = openQuestion();
        if (question) editor.moveQuestion(question, 'closed');
      });
    }
  }
}
