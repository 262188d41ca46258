import { callerEnv, withRun } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { shortId, tell } from '../output.js';
import { describeVerification } from '../wording.js';

export function verify(invocation: Invocation): Promise<number> {
  const current = invocation.has('--current');
  return withRun(invocation, async (client, runId) => {
    const started = await client.call('workspace/verify', { runId, current, timeoutMs: 0, callerEnv: callerEnv() });
    const { verificationId, command, reportId } = started;
    tell(
      `running \`${command}\` on ${reportId ? `the files of report ${shortId(reportId)}` : "the run's files"}`,
      'dim',
    );
    const ended = await client.callUntilAnswered('workspace/verify', () => ({ runId, verificationId }));
    if (ended.log.trim() !== '' && !invocation.has('--json')) tell(ended.log.trimEnd(), 'dim');
    invocation.report(ended, describeVerification(ended));
    if (ended.stale) tell(`\`crewd verify ${shortId(runId)} --current\` verifies the files as they are now.`, 'yellow');
    return ended.state === 'passed' && !ended.stale ? 0 : 1;
  });
}
