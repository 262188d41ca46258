// `--timeout`. The command keeps its own time, so the limit holds while a daemon starts, is busy or is frozen.
import { clock, RpcError } from '@crewd/protocol';
import type { Invocation } from '../core/commands/invocation.js';
import { output, tell } from '../core/commands/output.js';
import { shortId } from '../system/text.js';

export const EXIT_TIMED_OUT = 124;
/** How long after the limit the daemon's own answer, which says more, may still come. */
const REPLY_GRACE_MS = 500;
/** The least time that a command gets, so that `--timeout 0` can ask the daemon once. */
const LEAST_MS = 2_000;
/** The least time for finishing a run whose answer came just in time. Stopping a worker takes up to 7 s. */
const FINISHING_MS = 10_000;

/** How far a command has come. A request is `sent` until the daemon has confirmed it. */
type Phase = { name: 'unsent' } | { name: 'sent' | 'waiting' | 'answered' | 'cancelling'; runId: string };

export function timedOut(phase: Phase): RpcError {
  if (phase.name === 'unsent')
    return new RpcError('timed_out', 'the time ran out before anything was sent', 'Nothing was changed. Try again.');
  const run = shortId(phase.runId);
  const [cause, remedy] = {
    sent: [
      'the time ran out before the worker had the prompt',
      `Unless the daemon refuses it, the run goes on: \`crewd wait ${run}\` waits, and \`crewd cancel ${run}\` ends it.`,
    ],
    cancelling: [
      'the time ran out before the daemon confirmed the cancel',
      `\`crewd show ${run}\` says whether the run has ended.`,
    ],
    waiting: ['no answer in time', `The run goes on: \`crewd wait ${run}\` waits again.`],
    answered: ['the time ran out before the run was finished', `\`crewd finish ${run}\` finishes it.`],
  }[phase.name];
  return new RpcError('timed_out', cause!, remedy!, { runId: phase.runId });
}

export class TimeLimit {
  /** On the clock's scale. Undefined if the command has no `--timeout`. */
  readonly deadline: number | undefined;
  private phase: Phase = { name: 'unsent' };
  private expiresAt: number = Infinity;
  private hasExpired: boolean = false;

  constructor(private readonly invocation: Invocation) {
    const seconds = invocation.seconds('--timeout');
    if (seconds === undefined) return;
    const startedAt = clock.now() - process.uptime() * 1000;
    this.deadline = startedAt + seconds * 1000;
    this.expiresAt = Math.max(this.deadline + REPLY_GRACE_MS, startedAt + LEAST_MS);
  }

  /** Notes the next phase. It never resolves once the time has run out, so that nothing is done after that was reported. */
  enter(name: Exclude<Phase['name'], 'unsent'>, runId: string): Promise<void> {
    if (this.hasExpired) return new Promise(() => undefined);
    this.phase = { name, runId };
    if (name === 'answered') this.expiresAt = Math.max(this.expiresAt, clock.now() + FINISHING_MS);
    return Promise.resolve();
  }

  /** Gives the work's exit status, or reports the timeout and gives that one. The caller must then end the process. */
  run(work: () => Promise<number>): Promise<number> {
    if (this.deadline === undefined) return work();
    return new Promise((resolve, reject) => {
      const check = (): void => {
        if (clock.now() < this.expiresAt) timer = clock.after(this.expiresAt - clock.now(), check);
        else resolve(this.expire());
      };
      let timer = clock.after(Math.max(this.expiresAt - clock.now(), 0), check);
      work()
        .then(resolve, reject)
        .finally(() => timer.cancel());
    });
  }

  private expire(): number {
    const { phase } = this;
    this.hasExpired = true;
    const result = { runId: 'runId' in phase ? phase.runId : null, outcome: null, resultText: null, timedOut: true };
    if (output.hasJson) tell(`crewd: ${timedOut(phase).message}`, 'red');
    else this.invocation.reportFailure(result, timedOut(phase));
    return EXIT_TIMED_OUT;
  }
}
