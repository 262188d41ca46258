// What a person can do about a run, as data, and the command that does the same.
import { needsNewMessage } from './run-wording.js';
import type { Action } from './schemas/common.js';
import type { MethodName, Params } from './schemas/methods/index.js';
import type { Attention } from './schemas/records.js';

export function shellQuote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function action<Method extends MethodName>(
  label: string,
  method: Method,
  params: Partial<Params<Method>>,
  more: Pick<Action, 'input' | 'first' | 'subject'> = {},
): Action {
  return { label, method, params, ...more };
}

const short = (id: unknown): string => String(id).slice(0, 8);

/** The actions that several kinds of inbox item share. */
export const ACTIONS = {
  /** `run/get` gives the socket to attach to. */
  attach: (runId: string): Action => action('Open its terminal', 'run/get', { runId }),
  send: (runId: string): Action => action('Send', 'message/send', { runId, kind: 'followUp' }, { input: 'payload' }),
  cancel: (runId: string): Action => action('Cancel the run', 'run/cancel', { runId }),
  dismiss: (id: string): Action => action('Dismiss', 'inbox/dismiss', { id }),
  /** Without a prompt, the person gives one. */
  continue: (priorRunId: string, adapter: string, prompt?: string): Action =>
    action('Continue', 'run/retry', { priorRunId, adapter, prompt, resume: true }, prompt ? {} : { input: 'prompt' }),
  verify: (runId: string, current: boolean): Action =>
    action('Verify', 'workspace/verify', { runId, current, timeoutMs: 0 }),
  land: (runId: string, terms: Partial<Params<'landing/start'>> = {}): Action =>
    action(terms.sendBack ? 'Land, sending faults back' : 'Land', 'landing/start', { runIds: [runId], ...terms }),
  pick: (runId: string): Action => action('Pick', 'task/pick', { runId }),
  /** `openRunIds` are the runs that are still open in the workspace. */
  release: (runId: string, leaseId: string, openRunIds: string[]): Action => {
    const first = openRunIds.map((open) => ({ method: 'run/finish', params: { runId: open } }));
    const label = first.length > 0 ? 'Finish and release' : 'Release';
    return action(
      label,
      'workspace/release',
      { leaseId },
      { subject: short(runId), ...(first.length > 0 && { first }) },
    );
  },
};

/** The actions that resolve a run's attention. Any one of them is enough. */
export function actionsFor(runId: string, attention: Omit<Attention, 'detail' | 'since'>): Action[] {
  const { kind, questionId: replyTo, approvalId, childRequestId: requestId, violationId, isAboutCost } = attention;
  if (replyTo) return [action('Answer', 'message/send', { runId, kind: 'answer', replyTo }, { input: 'payload' })];
  if (approvalId) {
    return [
      action('Approve', 'approval/decide', { approvalId, decision: 'approve' }),
      action('Deny', 'approval/decide', { approvalId, decision: 'deny' }),
    ];
  }
  if (requestId) {
    return [
      action('Approve', 'coordination/child/decide', { parentRunId: runId, requestId, decision: 'accept' }),
      action('Deny', 'coordination/child/decide', { parentRunId: runId, requestId, decision: 'deny' }),
    ];
  }
  if (violationId) {
    return [
      action('Approve', 'policy/violation/decide', { violationId, resolution: 'release' }),
      action('Deny', 'policy/violation/decide', { violationId, resolution: 'cancel' }),
    ];
  }
  if (kind !== 'budget') return [needsNewMessage(attention) ? ACTIONS.send(runId) : ACTIONS.attach(runId)];
  if (isAboutCost) return [action('Allow $1 more', 'run/extend', { runId, usd: 1 })];
  return [action('Allow 100,000 more tokens', 'run/extend', { runId, tokens: 100_000 })];
}

/** The words that follow `crewd`. */
function wordsOf({ method, params, subject, input }: Omit<Action, 'label'>): unknown[] {
  const flags = (given: Record<string, unknown>): string[] => Object.keys(given).filter((flag) => given[flag]);
  const quoted = (text: unknown): string => shellQuote(String(text));
  const verb = ['approve', 'accept', 'release'].includes(String(params.decision ?? params.resolution))
    ? 'approve'
    : 'deny';
  const run = short(params.runId);
  switch (method as MethodName) {
    case 'approval/decide':
    case 'coordination/child/decide':
    case 'policy/violation/decide':
      return [verb, short(params.approvalId ?? params.requestId ?? params.violationId)];
    case 'message/send':
      return params.replyTo ? ['answer', short(params.replyTo), 'TEXT'] : ['send', run, 'TEXT'];
    case 'run/retry':
      return [
        'run',
        params.adapter,
        '--continue',
        short(params.priorRunId),
        params.prompt ? JSON.stringify(params.prompt) : '--detach TEXT',
      ];
    case 'landing/start': {
      const { runIds, onto, squash, keep, sendBack } = params;
      const terms = flags({ '--squash': squash, '--keep': keep, '--send-back': sendBack });
      return ['land', (runIds as string[]).map(short), onto ? ['--onto', quoted(onto)] : [], terms];
    }
    case 'workspace/verify':
      return ['verify', run, flags({ '--current': params.current })];
    case 'plan/resume':
      return ['plan resume', params.name, input ? '--max-cost-usd USD' : []];
    case 'plan/cancel':
      return ['plan cancel', params.name, params.ids ?? []];
    default: {
      const command = SIMPLE_COMMANDS[method as MethodName];
      if (command === undefined) return ['rpc', method, quoted(JSON.stringify(params))];
      const id = params.runId ?? params.id;
      return [command, subject ?? (id === undefined ? [] : short(id))];
    }
  }
}

/** The commands that take at most an id. */
const SIMPLE_COMMANDS: Partial<Record<MethodName, string>> = {
  'run/get': 'attach',
  'run/finish': 'finish',
  'run/cancel': 'cancel',
  'inbox/dismiss': 'dismiss',
  'workspace/get': 'path',
  'workspace/merge': 'merge',
  'workspace/release': 'release',
  'task/compare': 'compare',
  'task/pick': 'pick',
  'queue/resume': 'plan resume',
};

/** The command line that does an action. `suffix` is added to each of its commands. */
export function commandOf({ first = [], ...last }: Action, suffix: string = ''): string {
  const steps = [...first, last].map(wordsOf);
  return steps.map((words) => `crewd ${words.flat().join(' ')}${suffix}`).join(' && ');
}

export function commandsFor(runId: string, attention: Omit<Attention, 'detail' | 'since'>): string[] {
  return actionsFor(runId, attention).map((each) => commandOf(each));
}
