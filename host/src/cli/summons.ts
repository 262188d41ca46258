import { createInterface } from 'node:readline/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '@crewd/protocol';
import type { Attention, ResilientClient } from '@crewd/protocol';
import { callerEnv } from './daemon-client.js';
import { hanging, shortId, tell } from './output.js';
import { view } from './viewer.js';
import { remedyFor } from './wording.js';

const TYPE_AHEAD_MS = 300;

/** Asks until the answer is one of those allowed. */
async function ask(question: string, allowed: RegExp, signal: AbortSignal): Promise<string> {
  // Not in terminal mode, so that Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  try {
    // Lines that were typed ahead arrive at once, and are dropped: they cannot be an answer to what is not yet shown.
    await sleep(TYPE_AHEAD_MS, undefined, { signal });
    for (;;) {
      const answer = (await lines.question(question, { signal })).trim();
      if (allowed.test(answer)) return answer;
    }
  } finally {
    lines.close();
  }
}

/** Tells the person what a run needs them for, and on a terminal lets them settle it right here. */
export class Summons {
  /** While it is, nothing else may be written to the terminal. */
  isAttached: boolean = false;
  private current: { controller: AbortController; done: Promise<void> } | undefined;

  constructor(
    private readonly client: ResilientClient,
    private readonly runId: string,
  ) {}

  async raise(attention: Attention): Promise<void> {
    // One dialog often leads to the next, and the person is already there.
    if (this.isAttached && attention.kind === 'dialog') return;
    await this.withdraw();
    const { kind, detail, approvalId } = attention;
    tell(`run ${shortId(this.runId)} needs you (${kind}): ${hanging(detail, 4)}`, 'yellow');
    tell(`  answer with ${remedyFor(this.runId, attention)}`, 'yellow');
    if (approvalId !== undefined && /\[REDACTED:|\[cut\]$/.test(detail)) {
      tell(`  part of this request is not shown; see \`crewd show ${shortId(this.runId)}\`, or attach`, 'yellow');
    }
    if (!process.stdin.isTTY || !process.stderr.isTTY) return;
    const controller = new AbortController();
    const { signal } = controller;
    const settling = this.settle(attention, signal);
    this.current = {
      controller,
      done: settling.catch((error: unknown) => tell(signal.aborted ? '' : messageOf(error))),
    };
  }

  /** Resolves once the terminal is the command's again. */
  async withdraw(): Promise<void> {
    this.current?.controller.abort();
    await this.current?.done;
  }

  private async settle({ kind, approvalId, questionId }: Attention, signal: AbortSignal): Promise<void> {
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
    // A stray Enter decides nothing.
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
