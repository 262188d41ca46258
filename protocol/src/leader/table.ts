import type { MethodName } from '../schemas/methods/index.js';

/** A call's permission tier in omp: it reads, changes Crew's records, or runs code and changes files. */
export type Tier = 'read' | 'write' | 'exec';

export interface LeaderToolSpec {
  description: string;
  /** The method and tier of each op. A tool with only one op takes no `op` parameter. */
  ops: Record<string, [method: MethodName, tier: Tier]>;
}

/** The leader's tools. Their input schemas are derived from those of their methods. */
export const LEADER_TOOLS: Record<string, LeaderToolSpec> = {
  crew_run: {
    description:
      'Hand work to another coding agent. Quick path: op "start" with adapter and prompt (workspaceMode "isolated" if it edits files), ' +
      'then op "wait" with the runId for its answer, then op "finish". If wait gives timedOut, wait again; if it gives attention, settle that first. ' +
      'With queue, a start waits for a free place.',
    ops: {
      start: ['run/start', 'exec'],
      submit: ['run/submit', 'exec'],
      wait: ['run/wait', 'read'],
      get: ['run/get', 'read'],
      list: ['run/list', 'read'],
      result: ['run/result', 'read'],
      retry: ['run/retry', 'exec'],
      finish: ['run/finish', 'write'],
      cancel: ['run/cancel', 'write'],
      timeoutAck: ['run/timeoutAck', 'write'],
      extend: ['run/extend', 'exec'],
    },
  },
  crew_message: {
    description:
      'Talk to a run. Send kind "followUp", "steer" (replaces its turn) or "answer" (with replyTo, for its question), then crew_run "wait".',
    ops: { send: ['message/send', 'exec'], list: ['message/list', 'read'], questions: ['question/list', 'read'] },
  },
  crew_workspace: {
    description:
      'Collect the work of an isolated run: "verify" and "merge" by runId, then "release" its leaseId. "inspect" makes a patch. ' +
      'While a verification is running, call "verify" with its verificationId. Force a merge only if the person says so. ' +
      'For commits, "land" runIds on a branch that the config allows, then "landWait"; or put the work on a new "branch".',
    ops: {
      acquire: ['workspace/acquire', 'exec'],
      get: ['workspace/get', 'read'],
      inspect: ['workspace/inspect', 'read'],
      apply: ['workspace/apply', 'exec'],
      verify: ['workspace/verify', 'exec'],
      verifications: ['verification/list', 'read'],
      merge: ['workspace/merge', 'exec'],
      land: ['landing/start', 'exec'],
      landWait: ['landing/wait', 'read'],
      landCancel: ['landing/cancel', 'write'],
      landings: ['landing/list', 'read'],
      branch: ['branch/commit', 'exec'],
      release: ['workspace/release', 'write'],
      projectAdd: ['project/add', 'exec'],
      projects: ['project/list', 'read'],
      projectRemove: ['project/remove', 'write'],
    },
  },
  crew_approval: {
    description:
      "List or decide workers' permission requests. One that is humanRequired is the person's to decide, not yours.",
    ops: { list: ['approval/list', 'read'], decide: ['approval/decide', 'exec'] },
  },
  crew_artifact: {
    description: 'List or read stored patches, and files that workers have published.',
    ops: { list: ['artifact/list', 'read'], fetch: ['artifact/fetch', 'read'] },
  },
  crew_task: {
    description:
      'Tasks and their records; runs on one task are peers. "inbox" lists all that is owed to you, and "context" sums up a task: ' +
      "use both after a gap. A report is only a worker's claim. " +
      'For several tasks that end in commits, "plan" does it all (queue, review, checks, landing); then "planWait" until its state is not running.',
    ops: {
      upsert: ['task/upsert', 'write'],
      get: ['task/get', 'read'],
      list: ['task/list', 'read'],
      inbox: ['inbox/list', 'read'],
      dismiss: ['inbox/dismiss', 'write'],
      context: ['task/context', 'read'],
      note: ['task/note', 'write'],
      brief: ['brief/get', 'read'],
      briefRevise: ['brief/revise', 'exec'],
      briefStatus: ['brief/status', 'read'],
      reports: ['report/list', 'read'],
      plan: ['plan/submit', 'exec'],
      planWait: ['plan/wait', 'read'],
      planStatus: ['plan/status', 'read'],
      plans: ['plan/list', 'read'],
      planResume: ['plan/resume', 'exec'],
      planCancel: ['plan/cancel', 'write'],
      queueResume: ['queue/resume', 'exec'],
      compare: ['task/compare', 'read'],
      pick: ['task/pick', 'exec'],
    },
  },
  crew_profile: {
    description: 'Register how to launch a worker, for crew_worker. crew_run "start" needs neither.',
    ops: { register: ['profile/register', 'write'] },
  },
  crew_worker: {
    description: 'Create a worker from a profileId, for crew_run "submit"; or read workers.',
    ops: { create: ['worker/create', 'write'], list: ['worker/list', 'read'], get: ['worker/get', 'read'] },
  },
  crew_child: {
    description: "List or decide workers' requests for a helper. After accepting, start the helper yourself.",
    ops: { list: ['coordination/child/list', 'read'], decide: ['coordination/child/decide', 'exec'] },
  },
  crew_violation: {
    description: 'List the runs that are quarantined for starting a subagent, and release or cancel one.',
    ops: { list: ['policy/violation/list', 'read'], decide: ['policy/violation/decide', 'exec'] },
  },
  crew_reconcile: {
    description:
      "Take over an earlier leader's task at its revision, and learn which of its runs a person has typed into.",
    ops: { reconcile: ['reconcile/omp', 'write'] },
  },
  crew_health: { description: "Show the state of Crew's daemon.", ops: { status: ['runtime/status', 'read'] } },
  crew_doctor: {
    description: 'Check the installation, the config and each vendor CLI. Use it when Crew fails.',
    ops: {},
  },
};

/** The params that a model may not set. The tool fills them in or omits them. */
export const WITHHELD_PARAMS: readonly string[] = [
  'always',
  'callerEnv',
  'decidedBy',
  'newRunId',
  'ownerClientInstanceId',
  'quick',
];

export const TAKES_CALLER_ENV: readonly MethodName[] = [
  'run/start',
  'run/submit',
  'run/retry',
  'message/send',
  'coordination/child/decide',
  'pane/reopen',
  'workspace/acquire',
  'workspace/verify',
  'landing/start',
  'landing/wait',
  'branch/commit',
  'branch/pushed',
  'branch/refresh',
  'queue/wait',
  'queue/resume',
  'plan/submit',
  'plan/wait',
  'plan/resume',
  'task/pick',
];
