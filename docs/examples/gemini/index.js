// @ts-check
/** @import { Adapter, HostApi, Launch, LaunchRequest } from 'crewd/plugin' */
/** @import { State } from './interpret.js' */
import { initialState, interpret } from './interpret.js';
import { readScreen } from './screen.js';
import { scripted } from './scripted.js';

const APPROVAL_MODES = { readonly: 'plan', default: 'auto_edit', max: 'yolo' };
const ESCAPE = '\x1b';

/**
 * @param {LaunchRequest} request
 * @returns {Launch}
 */
function launch({ freshId, resumeSessionId, model, permissionMode, extraArgs }) {
  return {
    args: [
      resumeSessionId ? `--resume=${resumeSessionId}` : `--session-id=${freshId}`,
      `--approval-mode=${APPROVAL_MODES[permissionMode]}`,
      ...(model ? [`--model=${model}`] : []),
      ...extraArgs,
    ],
    // With fewer colours the composer's frame is blank rows, which cannot be told from the rest of the screen.
    env: { COLORTERM: 'truecolor' },
  };
}

/**
 * @param {HostApi} host
 * @returns {Adapter<State>}
 */
export default function gemini(host) {
  return {
    vendor: {
      title: 'Gemini CLI',
      command: 'gemini',
      install: 'npm install -g @google/gemini-cli',
      versionArgs: ['--version'],
      variables: ['GEMINI_*', 'GOOGLE_*'],
      // Its shell tool sets these, and it refuses to start under either of the last two.
      markers: ['GEMINI_CLI', 'GEMINI_CLI_IN_SHELL', 'GEMINI_CLI_NESTED_SESSION'],
    },
    startupOptions: { type: 'object', additionalProperties: false },
    launch,
    initialState,
    interpret,
    readScreen: (screen) => readScreen(host, screen),
    // Its tools cannot read a prompt file outside the workspace, so paste as much as possible.
    deliver: (prompt) => host.paste(prompt, { maxBytes: 1024 * 1024 }),
    interrupt: () => [{ type: 'keys', keys: ESCAPE }],
    scripted,
  };
}
