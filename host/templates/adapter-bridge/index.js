// @ts-check
/** @import { Adapter, Evidence, HostApi, Observation } from 'crewd/plugin' */
/** @import { Entry } from './entries.js' */
import { fileURLToPath } from 'node:url';
import { readEntry } from './entries.js';
import { scripted } from './scripted.js';

const TOY = fileURLToPath(new URL('vendor.js', import.meta.url));
const EXTENSION = fileURLToPath(new URL('extension.js', import.meta.url));

/**
 * @param {HostApi} host
 * @param {Evidence} evidence
 * @returns {Observation[]}
 */
function observe(host, evidence) {
  if (evidence.kind !== 'bridge') return [];
  const { entry } = /** @type {{ entry?: Entry }} */ (evidence.message);
  if (entry) return readEntry(host, entry);
  return [{ type: 'delivery', via: 'channel', reason: 'its extension has loaded' }, { type: 'ready' }];
}

/**
 * @param {HostApi} host
 * @returns {Adapter<null>}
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
    launch: ({ bridgeSocket, bridgeHelper, freshId, resumeSessionId, permissionMode, extraArgs }) => ({
      args: [
        TOY,
        ...host.flags({
          '--session': resumeSessionId ?? freshId,
          '--extension': EXTENSION,
          '--read-only': permissionMode === 'readonly',
        }),
        ...extraArgs,
      ],
      env: { CREW_WORKER_BRIDGE: JSON.stringify({ socket: bridgeSocket, helper: bridgeHelper }) },
    }),
    initialState: () => null,
    interpret: (state, evidence) => ({ state, observations: observe(host, evidence) }),
    // Nothing is typed, but a dialog must still be named.
    readScreen: (screen) => host.readComposer(screen, { marker: /^> /, border: /^-{10}/, dialogs: [] }),
    deliver: ({ text }) => ({ via: 'bridge', message: { text: host.literal(text) } }),
    scripted,
  };
}
