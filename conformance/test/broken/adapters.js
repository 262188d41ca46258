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
    flaw: observing((seen, { entry }) =>
      seen.type === 'text' && entry.message.stop_reason === 'tool_use'
        ? [seen, { type: 'turnEnded', outcome: 'normal' }]
        : seen,
    ),
  },
  'takes a reply that was cut off for an answer': {
    fails: ['cancellation_scope'],
    flaw: ending(({ outcome, promptRestored }) => outcome === 'interrupted' && !promptRestored),
  },
  'pastes commands as they are': {
    fails: ['literal_prompt'],
    flaw: (base) => ({
      deliver(prompt, state) {
        const delivery = base.deliver(prompt, state);
        return { ...delivery, keys: delivery.keys.replace('Task: ', '') };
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
      readScreen: (screen) =>
        base.readScreen(screen).shows === 'dialog' ? { shows: 'other' } : base.readScreen(screen),
    }),
  },
  'takes a quota error for an answer': { fails: ['api_error'], flaw: ending(({ outcome }) => outcome === 'quota') },
  'reports hidden reasoning as text': {
    fails: ['redaction'],
    flaw: observing((seen, { entry }) => {
      const thought = entry?.message?.content?.[0]?.thinking;
      return seen.type === 'usage' && thought ? [seen, { type: 'text', text: thought }] : seen;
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
    flaw: observing((seen) => (seen.promptRestored ? { ...seen, outcome: 'normal' } : seen)),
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

export function brokenAdapter(name) {
  return (host) => {
    const base = claude(host);
    return { ...base, ...FLAWS[name].flaw(base) };
  };
}
