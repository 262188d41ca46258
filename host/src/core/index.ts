import { ApprovalMethods } from './approvals/approval-methods.js';
import { ViolationMethods } from './approvals/violation-methods.js';
import type { Feature } from './feature.js';
import { Diagnostics } from './journal/diagnostics.js';
import { CORE_PROJECTIONS } from './journal/projection.js';
import { CORE_TABLES } from './journal/records.js';
import { MessageMethods } from './messages/message-methods.js';
import { PaneFollower, PANES } from './panes/pane-follower.js';
import { PaneMethods } from './panes/pane-methods.js';
import { AdapterMethods } from './plugins/adapter-methods.js';
import { EventMethods } from './rpc/event-methods.js';
import { Handshake } from './rpc/handshake.js';
import { LimitMethods } from './runs/limit-methods.js';
import { ResultMethods } from './runs/result-methods.js';
import { RunMethods } from './runs/run-methods.js';
import { RunWatcher } from './runs/run-watcher.js';
import { StartMethods } from './runs/start-methods.js';
import { Tasks } from './runs/tasks.js';
import { WorkerMethods } from './runs/workers.js';
import { LAUNCHES } from './sessions/launches.js';
import { Recovery } from './sessions/recovery.js';
import { SpareKeepers } from './sessions/spare-keepers.js';
import { Supervisor } from './sessions/supervisor.js';
import { USAGE_ITEMS } from './sessions/usage-ledger.js';
import { Artifacts } from './workspaces/artifacts.js';
import { WorkspaceMethods } from './workspaces/workspace-methods.js';

/**
 * The services and tables that running a worker needs. Panes start after recovery, so that none shows the state of a
 * worker that has died.
 */
export const CORE: Feature = {
  name: 'core',
  services: [
    Diagnostics,
    RunWatcher,
    Handshake,
    EventMethods,
    Tasks,
    WorkerMethods,
    StartMethods,
    RunMethods,
    LimitMethods,
    ResultMethods,
    MessageMethods,
    ApprovalMethods,
    ViolationMethods,
    PaneMethods,
    WorkspaceMethods,
    Artifacts,
    AdapterMethods,
    SpareKeepers,
    Supervisor,
    Recovery,
    PaneFollower,
  ],
  tables: [...CORE_TABLES, LAUNCHES, PANES, USAGE_ITEMS],
  projections: CORE_PROJECTIONS,
};
