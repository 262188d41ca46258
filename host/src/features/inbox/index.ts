import type { Feature } from '../../core/feature.js';
import { CATCH_UPS, InboxMethods } from './inbox-methods.js';
import { coreEntries } from './inbox.js';
import { Notifier } from './notifier.js';

export { clipDetail, entriesOf, inboxOf } from './inbox.js';
export { Notifier } from './notifier.js';

/** Everything that waits for a person, and the command that tells them of it. */
export const INBOX: Feature = {
  name: 'inbox',
  services: [InboxMethods, Notifier],
  tables: [CATCH_UPS],
  projections: {
    inboxItemDismissed({ runs, messages }, { kind, id }, { timestamp }) {
      if (kind === 'timeout') runs.update(id, { timeout: null });
      if (kind === 'unknownDelivery') messages.update(id, { dismissedAt: timestamp });
    },
    leaderCaughtUp(records, { instanceId }, { timestamp }) {
      records.table(CATCH_UPS).put(instanceId, { at: timestamp });
    },
  },
  inboxEntries: coreEntries,
};
