// @ts-check
/** @import { Adapter, Evidence, HostApi, Observation } from 'crewd/plugin' */
/** @import { Entry } from './entries.js' */
import { fileURLToPath } from 'node:url';
import { readEntry } from './entries.js';
import { scripted } from './scripted.js';

/**
 * All that the interpreter remembers. It is stored unredacted, so it holds ids and counts, never text.
 *
 * @typedef {{ launchedAt: number }} State
 */

const TOY = fileURLToPath(new URL('vendor.js', import.meta.url));

/**
 * @param {HostApi} host
 * @param {State} state
 * @param {Evidence} evidence
 * @returns {Observation[]}
 */
function observe(host, state, evidence) {
  if (evidence.kind === 'hook') {
    const { transcript } = /** @type {{ transcript: string }} */ (evidence.payload);
    return [{ type: 'follow', path: transcript, tag: 'main', format: 'transcript' }, { type: 'ready' }];
  }
  if (evidence.kind !== 'entry') return [];
  const entry = /** @type {Entry} */ (evidence.entry);
  // A resumed session's transcript starts with its history.
  return Date.parse(entry.time) < state.launchedAt ? [] : readEntry(host, entry);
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
    interpret: (state, evidence) => ({ state, observations: observe(host, state, evidence) }),
    readScreen: (screen) => host.readComposer(screen, { marker: /^> /, border: /^-{10}/, dialogs: [] }),
    deliver: (prompt) => host.paste(prompt, { maxBytes: 1024 * 1024 }),
    scripted,
  };
}
