import { createInterface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { describeRequest, inWords, messageOf } from '@crewd/protocol';
import type { Attention, ResilientClient } from '@crewd/protocol';
import { callerEnv, collect } from '../core/commands/daemon-client.js';
import { hanging, tell } from '../core/commands/output.js';
import { shortId } from '../system/text.js';
import { view } from './viewer.js';
import { remedyFor } from './wording.js';

const TYPE_AHEAD_MS = 300;

/** Asks until the answer is one of those allowed. */
async function ask(question: string, allowed: RegExp, signal: AbortSignal): Promise<string> {
  // Keeps readline out of terminal mode, so that Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  try {
    // Discards lines that were typed ahead, which arrive at once. They cannot answer a question that is not yet shown.
    await sleep(TYPE_AHEAD_MS, undefined, { signal });
    for (;;) {
      const answer = (await lines.question(question, { signal })).trim();
      if (allowed.test(answer)) return answer;
    }
  } finally {
    lines.close();
  }
}

/** Tells the person what a run needs from them and, on a terminal, lets them respond in place. */
export class AttentionPrompt {
  /** True while the worker's screen is shown. Nothing else may write to the terminal during that time. */
  isAttached: boolean = false;
  private current: { controller: AbortController; done: Promise<void> } | undefined;

  constructor(
    private readonly client: ResilientClient,
    private readonly runId: string,
  ) {}

  async raise(attention: Attention): Promise<void> {
    // Stays attached for a new dialog, because one dialog often leads to the next.
    if (this.isAttached && attention.kind === 'dialog') return;
    await this.withdraw();
    const { kind, approvalId } = attention;
    const detail = (approvalId && (await this.wholeRequest(approvalId))) ?? attention.detail;
    tell(`run ${shortId(this.runId)} needs you (${inWords(kind)}): ${hanging(detail, 4)}`, 'yellow');
    tell(`  answer with ${remedyFor(this.runId, attention)}`, 'yellow');
    if (approvalId !== undefined && /\[REDACTED:|\[cut\]$/.test(detail)) {
      tell(
        `  part of this request is redacted or cut; see the worker's own dialog with \`crewd attach ${shortId(this.runId)}\``,
        'yellow',
      );
    }
    if (!process.stdin.isTTY || !process.stderr.isTTY) return;
    const controller = new AbortController();
    const { signal } = controller;
    const responding = this.respond(attention, signal);
    this.current = {
      controller,
      done: responding.catch((error: unknown) => tell(signal.aborted ? '' : messageOf(error))),
    };
  }

  /** Fetches a request, since an attention holds only the start of a long one. */
  private async wholeRequest(id: string): Promise<string | undefined> {
    const approvals = await collect(
      (cursor) => this.client.callUntilAnswered('approval/list', () => ({ runId: this.runId, pending: true, cursor })),
      (page) => page.approvals,
    );
    const approval = approvals.find(({ approvalId }) => approvalId === id);
    return approval && describeRequest(approval);
  }

  /** Cancels the open prompt or detaches. Resolves once the command may use the terminal again. */
  async withdraw(): Promise<void> {
    this.current?.controller.abort();
    await this.current?.done;
  }

  private async respond({ kind, approvalId, questionId }: Attention, signal: AbortSignal): Promise<void> {
    if (approvalId !== undefined) await this.askForDecision(approvalId, signal);
    else if (questionId !== undefined) await this.askForAnswer(questionId, signal);
    else if (!['budget', 'question', 'quarantine'].includes(kind)) await this.offerToAttach(signal);
  }

  private async askForAnswer(replyTo: string, signal: AbortSignal): Promise<void> {
    const payload = await ask('Your answer: ', /\S/, signal);
    await this.client.call('message/send', {
      runId: this.runId,
      kind: 'answer',
      payload,
      replyTo,
      callerEnv: callerEnv(),
    });
  }

  private async askForDecision(approvalId: string, signal: AbortSignal): Promise<void> {
    // Has no default answer, so that a stray Enter decides nothing.
    const answer = await ask('Approve? [y/n] ', /^(y|yes|n|no)$/i, signal);
    await this.client.call('approval/decide', { approvalId, decision: /^y/i.test(answer) ? 'approve' : 'deny' });
  }

  private async offerToAttach(signal: AbortSignal): Promise<void> {
    if (!process.stdout.isTTY) return;
    const question = 'Attach here? You come back once it is settled, or with Ctrl-]. [Y/n] ';
    if (/^n/i.test(await ask(question, /^(|y|yes|n|no)$/i, signal))) return;
    const { attachSocket } = await this.client.call('run/get', { runId: this.runId });
    if (attachSocket === null) return;
    this.isAttached = true;
    await view(attachSocket, { signal }).finally(() => (this.isAttached = false));
  }
}
