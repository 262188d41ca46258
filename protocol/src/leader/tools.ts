import schemas from '../../generated/leader-schemas.cjs';
import type { ResilientClient } from '../client/resilient-client.js';
import { CrewError, RpcError } from '../errors.js';
import type { MethodName, Params, Result } from '../schemas/methods/index.js';
import type { Approval } from '../schemas/records.js';
import { pieceAsText, toolResult } from '../tool-results.js';
import type { ToolResult } from '../tool-results.js';
import { NIL_ID } from '../vocabulary.js';
import { LEADER_TOOLS, TAKES_CALLER_ENV, WITHHELD_PARAMS } from './table.js';
import type { LeaderToolSpec, Tier } from './table.js';

/** The default timeout of a wait. It is under the minute that some MCP clients allow a tool. */
const WAIT_MS = 50_000;
/** Default params by method. The limits are far below the daemon's own, because a model reads every reply. */
const DEFAULTS: Partial<Record<MethodName, object>> = {
  'run/wait': { timeoutMs: WAIT_MS },
  'run/list': { limit: 20, newestFirst: true },
  'workspace/verify': { timeoutMs: WAIT_MS },
  'verification/list': { limit: 1 },
  'landing/wait': { timeoutMs: WAIT_MS },
  'landing/list': { limit: 5 },
  'plan/wait': { timeoutMs: WAIT_MS },
  'plan/list': { limit: 10 },
  'report/list': { limit: 3 },
  'inbox/list': { limit: 50 },
  'task/list': { limit: 20 },
  'worker/list': { limit: 50 },
  'message/list': { limit: 50 },
  'artifact/list': { limit: 50 },
  'artifact/fetch': { length: 16 * 1024 },
  'approval/list': { pending: true },
  'question/list': { pending: true },
  'coordination/child/list': { pending: true },
  'policy/violation/list': { pending: true },
};

type Input = Record<string, unknown>;

/** What the program that serves the tools, the MCP server or the extension, must provide. */
export interface LeaderHost {
  client: ResilientClient;
  callerEnv: Record<string, string>;
  signal?: AbortSignal;
  doctor(): Promise<unknown>;
  /** Asks a person to decide an approval. Resolves with undefined if nobody did. */
  askPerson?(approval: Approval): Promise<Params<'approval/decide'>['decision'] | undefined>;
  /** Gives the model to launch with. It may add `notes` for the caller. */
  chooseModel?(adapter: string, asked: string | undefined, notes: string[]): Promise<string>;
  onResult?(method: MethodName, result: unknown): void;
}

export interface LeaderTool {
  name: string;
  description: string;
  inputSchema: (typeof schemas)[string];
  tierOf(input: Input): Tier;
  call(input: Input, host: LeaderHost): Promise<ToolResult>;
}

function opOf({ ops }: LeaderToolSpec, { op }: Input): LeaderToolSpec['ops'][string] | undefined {
  const all = Object.values(ops);
  return all.length === 1 ? all[0] : typeof op === 'string' && Object.hasOwn(ops, op) ? ops[op] : undefined;
}

async function findPending(client: ResilientClient, approvalId: string): Promise<Approval | undefined> {
  for (let cursor: string | null | undefined; cursor !== null;) {
    const page: Result<'approval/list'> = await client.call('approval/list', { pending: true, cursor });
    const found = page.approvals.find((approval) => approval.approvalId === approvalId);
    if (found) return found;
    cursor = page.nextCursor;
  }
  return undefined;
}

/**
 * Decides an approval, asking a person if one is required. Otherwise the decision is sent as the model's, and the
 * daemon refuses it if a person must decide.
 */
async function decide(params: Params<'approval/decide'>, host: LeaderHost): Promise<object> {
  const approval = host.askPerson && (await findPending(host.client, params.approvalId));
  const decision = approval?.humanRequired ? await host.askPerson!(approval) : undefined;
  const verdict = decision
    ? { approvalId: params.approvalId, decision, decidedBy: 'human' as const }
    : { ...params, decidedBy: 'model' as const };
  return {
    ...(await host.client.call('approval/decide', verdict)),
    decision: verdict.decision,
    decidedBy: verdict.decidedBy,
  };
}

function wait(method: 'run/wait' | 'plan/wait', params: Input, { client, signal }: LeaderHost): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(new CrewError('the wait was interrupted', 'The work goes on.'));
    signal?.addEventListener('abort', giveUp);
    if (signal?.aborted) giveUp();
    client
      .callUntilAnswered(method, () => params as Params<typeof method>)
      .then(resolve, reject)
      .finally(() => signal?.removeEventListener('abort', giveUp));
  });
}

/** Gives short rows, since a model reads all of them. A daemon of the first release has only the whole records. */
function listRuns(params: Params<'run/list'>, { client }: LeaderHost): Promise<unknown> {
  return client.call('run/overview', params).catch((error: unknown) => {
    if (error instanceof RpcError && error.data.reason === 'method_not_found') return client.call('run/list', params);
    throw error;
  });
}

const caughtUp = new WeakSet<ResilientClient>();

/**
 * Lists the inbox items from before this leader connected, on its first call only. The list holds ids and no text,
 * because a worker's words must not reach the leader in the user role.
 */
export async function catchUp(client: ResilientClient): Promise<string | undefined> {
  if (caughtUp.has(client)) return undefined;
  await client.connection();
  caughtUp.add(client);
  // Ignores a failure, which must not fail the leader's own call. The items stay in the inbox.
  const { items, omitted } = await client.call('inbox/catchUp', {}).catch(() => ({ items: [], omitted: 0 }));
  if (items.length === 0) return undefined;
  return [
    `Crew's inbox holds ${items.length + omitted} from before. crew_task op "inbox" says what each needs.`,
    ...items.map(
      ({ kind, id, runId }) => `- ${kind}${id === runId ? '' : ` ${id}`}${runId === NIL_ID ? '' : ` of run ${runId}`}`,
    ),
    ...(omitted > 0 ? [`- and ${omitted} more`] : []),
  ].join('\n');
}

async function perform(
  method: MethodName,
  { op: _op, ...input }: Input,
  host: LeaderHost,
  notes: string[],
): Promise<unknown> {
  const backlog = await catchUp(host.client);
  if (backlog !== undefined && method !== 'inbox/list') notes.push(backlog);
  // Drops nulls, which models send for params that they mean to omit.
  const given = Object.entries(input).filter(([key, value]) => value !== null && !WITHHELD_PARAMS.includes(key));
  const params: Input = { ...DEFAULTS[method], ...Object.fromEntries(given) };
  if (params.model === '') delete params.model;
  if (TAKES_CALLER_ENV.includes(method)) params.callerEnv = host.callerEnv;
  if (method === 'workspace/apply') params.expectedTargetRevision ??= null;
  if (
    (method === 'run/start' || method === 'profile/register') &&
    host.chooseModel &&
    typeof params.adapter === 'string'
  ) {
    params.model = await host.chooseModel(params.adapter, params.model as string | undefined, notes);
  }
  if (method === 'approval/decide') return decide(params as Params<typeof method>, host);
  if (method === 'run/list') return listRuns(params, host);
  const result = await (method === 'run/wait' || method === 'plan/wait'
    ? wait(method, params, host)
    : host.client.call(method, params));
  host.onResult?.(method, result);
  return method === 'artifact/fetch' ? pieceAsText(result as Result<typeof method>) : result;
}

function callTool(name: string, spec: LeaderToolSpec, input: Input, host: LeaderHost): Promise<ToolResult> {
  if (name === 'crew_doctor') return toolResult('doctor', () => host.doctor());
  const [method] = opOf(spec, input) ?? [];
  const notes: string[] = [];
  if (method) return toolResult(method, () => perform(method, input, host, notes), notes);
  const error = new CrewError(
    input.op === undefined ? 'it needs an op' : `it has no op ${JSON.stringify(input.op)}`,
    `Use one of ${Object.keys(spec.ops).join(', ')}.`,
  );
  return toolResult(name, () => Promise.reject(error));
}

function tierOf(name: string, spec: LeaderToolSpec, input: Input): Tier {
  if (name === 'crew_doctor') return 'read';
  // Any op with a brief is `exec`, because a new brief makes live workers act.
  return input.brief ? 'exec' : (opOf(spec, input)?.[1] ?? 'exec');
}

export const leaderTools: LeaderTool[] = Object.entries(LEADER_TOOLS).map(([name, spec]) => ({
  name,
  description: spec.description,
  inputSchema: schemas[name]!,
  tierOf: (input) => tierOf(name, spec, input),
  call: (input, host) => callTool(name, spec, input, host),
}));
