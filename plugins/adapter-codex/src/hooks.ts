import { createHash } from 'node:crypto';
import type { Action, ApprovalAnswer } from '@crewd/protocol/plugin';

const DAY_SECONDS = 86_400;

export const PERMISSION_HOOK = 'PermissionRequest';
/** These name the rollouts. A resumed session may compact before its `SessionStart`. */
export const ROLLOUT_HOOKS: string[] = ['SessionStart', 'SubagentStart', 'PreCompact'];

export interface HookPayload {
  session_id?: string;
  transcript_path?: string | null;
  turn_id?: string;
  agent_id?: string;
  tool_name?: string;
  tool_input?: unknown;
}

/** The entry of `hooks.state` that trusts a file's first hook for an event. */
export function trustOf(file: string, event: string, command: string, timeout: number): { key: string; hash: string } {
  const name = event.replace(/\B[A-Z]/g, '_$&').toLowerCase();
  // Codex hashes this with its keys in alphabetical order.
  const identity = { event_name: name, hooks: [{ async: false, command, timeout, type: 'command' }] };
  const hash = createHash('sha256').update(JSON.stringify(identity)).digest('hex');
  return { key: `${file}:${name}:0:0`, hash: `sha256:${hash}` };
}

/**
 * Config overrides that add Crew's hooks to the user's. Codex runs a hook only once its hash is trusted; giving the
 * hashes here trusts these hooks for this process, and writes nothing.
 */
export function hookOverrides(hookCommand: string, events: string[]): string[] {
  const hooks = events.map((event) => {
    const mode = event === PERMISSION_HOOK ? 'ask' : 'notify';
    const command = `${hookCommand} ${mode} ${event}`;
    const { key, hash } = trustOf('/<session-flags>/config.toml', event, command, DAY_SECONDS);
    return {
      definition: `hooks.${event}=[{hooks=[{type="command",command=${JSON.stringify(command)},timeout=${DAY_SECONDS}}]}]`,
      trust: `"${key}"={enabled=true,trusted_hash="${hash}"}`,
    };
  });
  return [...hooks.map(({ definition }) => definition), `hooks.state={${hooks.map(({ trust }) => trust).join(',')}}`];
}

export function answerHook({ key, decision, reason }: ApprovalAnswer): Action[] {
  const verdict = decision === 'approve' ? { behavior: 'allow' } : { behavior: 'deny', message: reason };
  const output = { hookSpecificOutput: { hookEventName: 'PermissionRequest', decision: verdict } };
  return [{ type: 'reply', callId: key, output: JSON.stringify(output) }];
}
