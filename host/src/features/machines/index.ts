import type { Feature } from '../../core/feature.js';
import { RemoteCleanup } from './cleanup.js';
import { Followers } from './followers.js';
import { Forwarding } from './forwarding.js';
import { LinkMethods } from './link-methods.js';
import { Links } from './links.js';
import { RemoteStarts } from './remote-starts.js';
import { RemoteTerminals } from './remote-terminals.js';
import { RemoteWorkspaces } from './remote-workspaces.js';
import { ServedRuns } from './served-runs.js';
import { MACHINE_PROJECTIONS, machineEntries, REMOTE_RUNS, REMOTE_WORKSPACES } from './tables.js';

export { Links } from './links.js';
export { MachineCapacity } from './capacity.js';
export type { FreePlaces } from './capacity.js';
export { expandMachines, machineNamed, requestFor, shellCommandOf } from './route.js';
export { openShell } from './shell.js';
export type { ShellEnding } from './shell.js';

/** Workers on other machines: this computer's side of each link, and a machine's side. */
export const MACHINES: Feature = {
  name: 'machines',
  services: [
    Links,
    RemoteWorkspaces,
    RemoteCleanup,
    RemoteTerminals,
    Followers,
    RemoteStarts,
    Forwarding,
    ServedRuns,
    LinkMethods,
  ],
  tables: [REMOTE_RUNS, REMOTE_WORKSPACES],
  projections: MACHINE_PROJECTIONS,
  inboxEntries: machineEntries,
};
