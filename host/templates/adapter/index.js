// @ts-check
/** @import { Adapter, Evidence, HostApi, Observation } from 'crewd/plugin' */
import { fileURLToPath } from 'node:url';
import { scripted } from './scripted.js';

/**
 * All that the interpreter remembers. It is stored unredacted, so it holds ids and counts, never text.
 *
 * @typedef {{ launchedAt: number }} State
 */

/**
 * A line of the vendor's transcript.
 *
 * @typedef {object} Entry
 * @property {'prompt' | 'reply' | 'tool' | 'toolResult' | 'end'} type
 * @property {string} id
 * @property {string} time
 * @property {string} session
 * @property {string} text
 * @property {boolean} ok
 * @property {{ inputTokens: number, cachedInputTokens: number, outputTokens: number }} [usage]
 * @property {number} [status]
 */

const TOY = fileURLToPath(new URL('vendor.js', import.meta.url));

/**
 * @param {Entry} entry
 * @returns {Observation[]}
 */
function readEntry({ type, id, session, text, ok, usage, status }) {
  switch (type) {
    case 'prompt':
      return [
        { type: 'session', sessionId: session },
        { type: 'promptReceived', text },
      ];
    case 'reply':
      return usage
        ? [
            { type: 'text', text },
            { type: 'usage', key: id, usage },
          ]
        : [{ type: 'text', text }];
    case 'tool':
      return [{ type: 'toolStarted', callId: id, name: 'write_file', detail: text }];
    case 'toolResult':
      return [{ type: 'toolEnded', callId: id, ok, detail: text }];
    case 'end':
      if (status === undefined) return [{ type: 'turnEnded', outcome: 'normal' }];
      return [{ type: 'turnEnded', outcome: status === 429 ? 'quota' : 'apiError', detail: text }];
    default:
      return [{ type: 'unreadable', detail: 'a transcript line is of an unknown type' }];
  }
}

/**
 * @param {State} state
 * @param {Evidence} evidence
 * @returns {Observation[]}
 */
function observe(state, evidence) {
  if (evidence.kind === 'hook') {
    const { transcript } = /** @type {{ transcript: string }} */ (evidence.payload);
    return [{ type: 'follow', path: transcript, tag: 'main', format: 'transcript' }, { type: 'ready' }];
  }
  if (evidence.kind !== 'entry') return [];
  const entry = /** @type {Entry} */ (evidence.entry);
  // A resumed session's transcript starts with its history.
  return Date.parse(entry.time) < state.launchedAt ? [] : readEntry(entry);
}

/**
 * @param {HostApi} host
 * @returns {Adapter<State>}
 */
export default function toy(host) {
  return {
    vendor: {
      title: 'Toy',
      command: 'node',
      install: 'nothing; it comes with its adapter',
      versionArgs: [TOY, '--version'],
      variables: ['TOY_*'],
      // It never asks for permission, so there is no wider mode than the default.
      permissionModes: ['readonly', 'default'],
    },
    startupOptions: { type: 'object', additionalProperties: false },
    launch: ({ hookCommand, freshId, resumeSessionId, permissionMode, extraArgs }) => ({
      args: [
        TOY,
        `--session=${resumeSessionId ?? freshId}`,
        `--on-start=${hookCommand} notify start`,
        ...(permissionMode === 'readonly' ? ['--read-only'] : []),
        ...extraArgs,
      ],
    }),
    initialState: ({ at }) => ({ launchedAt: at }),
    interpret: (state, evidence) => ({ state, observations: observe(state, evidence) }),
    readScreen: (screen) => host.readComposer(screen, { marker: /^> /, border: /^-{10}/, dialogs: [] }),
    deliver: (prompt) => host.paste(prompt, { maxBytes: 1024 * 1024 }),
    scripted,
  };
}
