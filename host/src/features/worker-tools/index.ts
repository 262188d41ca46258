import type { Feature } from '../../core/feature.js';
import { CHILD_REQUESTS, ChildHooks, childRequestEntries } from './child-hooks.js';
import { ChildRequests } from './child-requests.js';
import { PeerNotices } from './peer-notices.js';
import { WorkerMessages } from './worker-messages.js';
import { WorkerToolMethods } from './worker-tool-methods.js';

export { WorkerRoutes } from './worker-routes.js';

/** The tools with which a worker reaches its leader and its peers, and asks for child workers. */
export const WORKER_TOOLS: Feature = {
  name: 'worker-tools',
  services: [WorkerToolMethods, WorkerMessages, ChildRequests, ChildHooks, PeerNotices],
  tables: [CHILD_REQUESTS],
  projections: {
    childEvent(records, { request }) {
      records.table(CHILD_REQUESTS).put(request.requestId, request);
    },
  },
  inboxEntries: childRequestEntries,
};
