// Deliberately broken adapters: each is the one for Claude Code with a single flaw.
import { appendFileSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import claude from '@crewd/adapter-claude';

/** Changes each observation into none, one or several. */
const observing = (change) => (base) => ({
  interpret(state, evidence) {
    const result = base.interpret(state, evidence);
    return {
      ...result,
      observations: result.observations.flatMap((seen) => change(seen, evidence, result.state) ?? seen),
    };
  },
});
const ending = (isAffected) =>
  observing((seen) =>
    seen.type === 'turnEnded' && isAffected(seen) ? { type: 'turnEnded', outcome: 'normal' } : seen,
  );
const launching = (change) => (base) => ({ launch: (request) => base.launch({ ...request, ...change(request) }) });
const pasting = (base) => ({
  ...launching(() => ({ delivery: 'paste' }))(base),
  initialState: (request) => base.initialState({ ...request, delivery: 'paste' }),
});
const forgetsSessionIn = (mode) =>
  launching(({ permissionMode }) => permissionMode === mode && { resumeSessionId: null });

/**
 * `fails` are the scenarios that catch it, and `loses` what that costs it. One that is `live` cannot be told from its
 * recordings: it launches the vendor differently in every scenario, or leaves a replay waiting.
 */
export const FLAWS = {
  'asks for help in place of the version': {
    fails: ['probe'],
    flaw: (base) => ({ vendor: { ...base.vendor, versionArgs: ['--help'] } }),
  },
  'settles at the first words, ahead of a tool call': {
    fails: ['read_only_start_and_progress'],
    flaw: observing((seen) => (seen.type === 'toolStarted' ? [{ type: 'turnEnded', outcome: 'normal' }, seen] : seen)),
  },
  'takes a reply that was cut off for an answer': {
    fails: ['cancellation_scope'],
    flaw: ending(({ outcome }) => outcome === 'interrupted'),
  },
  'sends commands as they are': {
    fails: ['literal_prompt'],
    flaw: (base) => ({
      deliver(prompt, state) {
        const delivery = base.deliver(prompt, state);
        return { ...delivery, message: { ...delivery.message, text: prompt.text } };
      },
    }),
  },
  "drops a long prompt's tail": {
    fails: ['large_prompt'],
    flaw: (base) => ({
      deliver: (prompt, state) => base.deliver({ ...prompt, text: prompt.text.slice(0, 65_536) }, state),
    }),
  },
  'knows no dialog': {
    fails: ['dialog_detection'],
    flaw: (base) => ({
      readScreen: (screen, state) =>
        base.readScreen(screen, state).shows === 'dialog' ? { shows: 'other' } : base.readScreen(screen, state),
    }),
  },
  'takes a quota error for an answer': { fails: ['api_error'], flaw: ending(({ outcome }) => outcome === 'quota') },
  'reports hidden reasoning as text': {
    fails: ['redaction'],
    // Only the transcript holds any.
    live: true,
    flaw: (base) => ({
      ...pasting(base),
      ...observing((seen, { entry }) => {
        const thought = entry?.message?.content?.[0]?.thinking;
        return seen.type === 'usage' && thought ? [seen, { type: 'text', text: thought }] : seen;
      })(base),
    }),
  },
  "writes to the user's settings": {
    fails: ['native_discovery'],
    flaw: launching(({ env }) => {
      const settings = join(env.HOME, '.claude/settings.json');
      if (existsSync(settings)) appendFileSync(settings, '\n');
    }),
  },
  'never lets its vendor write': {
    fails: ['isolated_write'],
    loses: { workspaceControl: 'readOnly' },
    live: true,
    flaw: launching(() => ({ permissionMode: 'readonly' })),
  },
  'stops reading answers after two prompts': {
    fails: ['follow_up'],
    loses: { steering: 'none' },
    flaw: observing((seen, _evidence, state) => {
      if (seen.type === 'promptReceived') state.prompts = (state.prompts ?? 0) + 1;
      return seen.type === 'text' && state.prompts > 2 ? [] : seen;
    }),
  },
  'takes a turn that was stopped before any output for a finished one': {
    fails: ['steer'],
    loses: { steering: 'queued' },
    flaw: observing((seen, _evidence, state) => {
      state.hasSpoken ||= seen.type === 'text';
      return seen.outcome === 'interrupted' && !state.hasSpoken ? { ...seen, outcome: 'normal' } : seen;
    }),
  },
  'approves on deny': {
    fails: ['approval'],
    loses: { approvals: 'none' },
    flaw: (base) => ({ answerApproval: (answer) => base.answerApproval({ ...answer, decision: 'approve' }) }),
  },
  'forgets the session of a read-only run': {
    fails: ['session_resume'],
    loses: { resume: 'none' },
    flaw: forgetsSessionIn('readonly'),
  },
  'forgets the session of an ordinary run': {
    fails: ['runtime_restart'],
    loses: { durability: 'runtimeScoped' },
    flaw: forgetsSessionIn('default'),
  },
  'counts usage twice': {
    fails: ['result_usage_artifacts', 'unexpected_child_observation'],
    loses: { usage: 'none' },
    flaw: observing((seen) => (seen.type === 'usage' ? [seen, { ...seen, key: `${seen.key} again` }] : seen)),
  },
  'squeezes the whitespace out of answers': {
    fails: ['result_usage_artifacts'],
    loses: { structuredResult: false },
    flaw: observing((seen) => (seen.type === 'text' ? { ...seen, text: seen.text.replace(/\s+/g, ' ') } : seen)),
  },
  'leaves the worker tools out': {
    fails: ['worker_tools'],
    loses: { workerTools: false },
    live: true,
    flaw: launching(() => ({ workerTools: null })),
  },
  "keeps its turn in the daemon's memory": {
    fails: ['vendor_reconnect'],
    loses: { workerTools: false },
    flaw: observing((seen, _evidence, { launchedAt }) => {
      const begun = (globalThis.begunTurns ??= new Set());
      if (seen.type === 'promptReceived') begun.add(launchedAt);
      return seen.type === 'turnEnded' && !begun.has(launchedAt) ? { ...seen, outcome: 'interrupted' } : seen;
    }),
  },
  'settles the parent while its subagent runs': {
    fails: ['unexpected_child_observation'],
    loses: { nested: 'none' },
    flaw: ending(({ afterSubagents }) => afterSubagents),
  },
  'hides subagents': {
    fails: ['managed_nesting_rejection'],
    loses: { nested: 'none' },
    live: true,
    flaw: observing((seen) => (seen.type === 'subagentStarted' ? [] : seen)),
  },
};

/** Each passes every scenario, and is caught only in that set-up. */
export const SETUP_FLAWS = {
  'submits again what a hook has refused': {
    setup: 'paste-refusing-hook',
    complaint: /a prompt that a hook refused: got "acknowledged"/,
    flaw: observing((seen) => (/^prompt(Submitted|Refused)$/.test(seen.type) ? [] : seen)),
  },
  "lets the user's rules widen a readonly run": {
    setup: 'paste-wide-permissions',
    complaint: /what a readonly run made: got \["touched"\]/,
    flaw: launching(() => ({ settings: {} })),
  },
  "ends a turn that the user's hook keeps going": {
    setup: 'blocking-hook',
    complaint: /which lacks "Read it again"/,
    flaw: observing((seen) => (seen.type === 'text' ? [seen, { type: 'turnEnded', outcome: 'normal' }] : seen)),
  },
  'refuses a set-up without naming the setting': {
    setup: 'hooks-off',
    complaint: /does not name disableAllHooks/,
    flaw: () => ({ checkSetup: () => ({ refusal: 'something is wrong', remedy: 'Mend it.' }) }),
  },
};

export function brokenAdapter(name) {
  return (host) => {
    const base = claude(host);
    return { ...base, ...(FLAWS[name] ?? SETUP_FLAWS[name]).flaw(base) };
  };
}
