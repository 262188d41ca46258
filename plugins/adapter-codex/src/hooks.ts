import { createHash } from 'node:crypto';
import type { Action, ApprovalAnswer } from '@crewd/protocol/plugin';

const DAY_SECONDS = 86_400;

/** The rollout is the only channel that reports every ending, so hooks only find the files and relay permissions. */
const HOOKS: [event: string, mode: 'notify' | 'ask'][] = [
  ['SessionStart', 'notify'],
  ['SubagentStart', 'notify'],
  ['PermissionRequest', 'ask'],
];

/**
 * Config overrides that add Crew's hooks to the user's. Codex runs a hook only once its hash is trusted; giving the
 * hashes here trusts these three for this process, and writes nothing.
 */
export function hookOverrides(hookCommand: string): string[] {
  const hooks = HOOKS.map(([event, mode]) => {
    const command = `${hookCommand} ${mode} ${event}`;
    const name = event.replace(/\B[A-Z]/g, '_$&').toLowerCase();
    // Codex hashes this with its keys in alphabetical order.
    const identity = { event_name: name, hooks: [{ async: false, command, timeout: DAY_SECONDS, type: 'command' }] };
    const hash = createHash('sha256').update(JSON.stringify(identity)).digest('hex');
    return {
      definition: `hooks.${event}=[{hooks=[{type="command",command=${JSON.stringify(command)},timeout=${DAY_SECONDS}}]}]`,
      trust: `"/<session-flags>/config.toml:${name}:0:0"={trusted_hash="sha256:${hash}"}`,
    };
  });
  return [...hooks.map(({ definition }) => definition), `hooks.state={${hooks.map(({ trust }) => trust).join(',')}}`];
}

export function answerApproval({ key, decision, reason }: ApprovalAnswer): Action[] {
  const verdict = decision === 'approve' ? { behavior: 'allow' } : { behavior: 'deny', message: reason };
  const output = { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision: verdict } };
  return [{ type: 'reply', callId: key, output: JSON.stringify(output) }];
}
