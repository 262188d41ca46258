// A plugin as a stranger would write it: one file, no build, nothing of Crew imported.
// The vendor writes observations as they are, so a test can make the host meet any of them.
import { fileURLToPath } from 'node:url';

const LAYOUT = { marker: /^> /, border: /^-{10}/, dialogs: [[/Do you agree\?/, 'a stand-in dialog']] };

export default (host) => ({
  vendor: {
    title: 'Stand-in',
    command: 'node',
    install: 'nothing',
    versionArgs: ['--version'],
    variables: ['STAND_IN_*'],
    hidesApprovals: true,
    receiptTimeoutMs: 8000,
  },
  startupOptions: { type: 'object', properties: { mood: { enum: ['good', 'bad'] } }, additionalProperties: false },
  launch: ({ hookCommand, freshId, resumeSessionId, extraArgs, model, permissionMode, options, workerTools }) => ({
    args: [fileURLToPath(new URL('vendor.js', import.meta.url)), ...extraArgs],
    env: {
      HOOK: hookCommand,
      TOOLS: JSON.stringify(workerTools),
      SESSION: resumeSessionId ?? freshId,
      LAUNCH: JSON.stringify({ model, permissionMode, options }),
    },
  }),
  initialState: ({ at }) => ({ since: at }),
  interpret(state, evidence) {
    const observe = (...observations) => ({ state, observations });
    if (evidence.kind === 'hookHangUp') return observe({ type: 'approvalClosed', key: evidence.callId });
    // The in-memory vendor has no transcript, and reports this way.
    if (evidence.payload === 'throw') throw new Error('the interpreter tripped');
    if (evidence.kind === 'hook' && evidence.name === 'observe') return observe(evidence.payload);
    if (evidence.kind === 'hook' && evidence.name === 'start') {
      return observe(
        { type: 'follow', path: evidence.payload.path, tag: 'main', format: 'transcript' },
        { type: 'ready' },
      );
    }
    if (evidence.kind === 'hook') {
      return observe({ type: 'approvalWanted', key: evidence.callId, action: 'act', arguments: evidence.payload.what });
    }
    if (evidence.kind !== 'entry' || !(evidence.entry?.at >= state.since)) return observe();
    if (evidence.entry.observe === 'throw') throw new Error('the interpreter tripped');
    return evidence.entry.observe ? observe(evidence.entry.observe) : observe();
  },
  readScreen: (screen) => host.readComposer(screen, LAYOUT),
  deliver: ({ text }) => ({ via: 'composer', keys: `\x1b[200~${text}\x1b[201~`, submit: '\r' }),
  readCall: ({ input }) => input.reading ?? null,
  interrupt: () => [{ type: 'keys', keys: '\x03' }],
  answerApproval: ({ key, decision, reason }) => [{ type: 'reply', callId: key, output: `${decision} ${reason}` }],
});
