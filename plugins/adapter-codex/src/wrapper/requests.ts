// The server's permission requests. Its other requests are questions, which a person answers in the TUI.
import type { Decision } from '@crewd/protocol/plugin';
import type { Item } from '../wire.js';

export interface RequestParams {
  threadId: string;
  turnId: string;
  itemId?: string;
  kind?: string;
  command?: string;
  cwd?: string | null;
  reason?: string | null;
  networkApprovalContext?: unknown;
  additionalPermissions?: unknown;
  grantRoot?: string | null;
  permissions?: object;
  serverName?: string;
  _meta?: { codex_approval_kind?: string; tool_name?: string; tool_params?: unknown } | null;
}

export interface Answer {
  decision?: string | { applyNetworkPolicyAmendment?: { network_policy_amendment: { action: string } } };
  action?: string;
  permissions?: object;
  scope?: string;
}

export interface PermissionRequest {
  /** As the `PermissionRequest` hook names it. */
  action: string;
  details: unknown;
  cwd?: string;
  answers: Record<Decision, Answer>;
}

const BY_DECISION = { approve: { decision: 'accept' }, deny: { decision: 'decline' } };

function withoutNulls(details: object): object {
  return Object.fromEntries(Object.entries(details).filter(([, value]) => value !== null));
}

/** `item` is the tool call that asks. */
export function permissionRequestOf(method: string, params: RequestParams, item?: Item): PermissionRequest | undefined {
  const { command, reason: description, permissions, grantRoot, _meta: meta } = params;
  switch (method) {
    case 'item/commandExecution/requestApproval': {
      // Codex wants a person at its own dialog for these.
      if (params.kind === 'humanCommand') return undefined;
      const { networkApprovalContext: network, additionalPermissions } = params;
      const details = withoutNulls({ command, description, network, additionalPermissions });
      const cwd = (params.kind ?? 'command') === 'command' ? (params.cwd ?? undefined) : undefined;
      return { action: 'Bash', details, cwd, answers: BY_DECISION };
    }
    case 'item/fileChange/requestApproval': {
      const details = withoutNulls({ changes: item?.changes, description, grantRoot });
      return { action: 'apply_patch', details, answers: BY_DECISION };
    }
    case 'item/permissions/requestApproval': {
      const answers = { approve: { permissions, scope: 'turn' }, deny: { permissions: {}, scope: 'turn' } };
      return { action: 'request_permissions', details: withoutNulls({ permissions, description }), answers };
    }
    case 'mcpServer/elicitation/request': {
      if (meta?.codex_approval_kind !== 'mcp_tool_call') return undefined;
      const answers = { approve: { action: 'accept' }, deny: { action: 'decline' } };
      return { action: `mcp__${params.serverName}__${meta.tool_name}`, details: meta.tool_params ?? {}, answers };
    }
    default:
      return undefined;
  }
}

/** What a person's answer in the TUI amounts to. */
export function decisionIn({ decision, action, permissions = {} }: Answer): Decision {
  const choice =
    typeof decision === 'object'
      ? (decision.applyNetworkPolicyAmendment?.network_policy_amendment.action ?? 'accept')
      : (decision ?? action ?? '');
  return /^(accept|allow)/.test(choice) || Object.values(permissions).some(Boolean) ? 'approve' : 'deny';
}
