// What two daemons agree on when one runs workers for the other.

/** The version of the `link/` methods. Releases work together if they have the same one, whatever else differs. */
export const LINK_VERSION = 1;

/** The names that stand for this machine, and for every other one. */
export const [LOCAL, ANY] = ['local', 'any'] as const;

/** The events of a remote run that its machine passes on. */
export const RELAYED_EVENTS = [
  'runEvent',
  'runFlagsEvent',
  'runAttentionEvent',
  'runResumed',
  'runTurnStarted',
  'workerTimeout',
  'timeoutAcknowledged',
  'budgetExtended',
  'costLimitExtended',
  'messageEvent',
  'approvalEvent',
  'questionEvent',
  'policyViolationRecorded',
  'policyViolationDecided',
  'briefSubmitted',
  'briefAdopted',
  'noteAdded',
  'reportFiled',
  'adapterProcessEvent',
  'adapterVendorSessionEvent',
  'adapterMessageEvent',
  'adapterToolEvent',
  'adapterDeliveryEvent',
  'adapterRefusalEvent',
  'adapterTurnEvent',
  'adapterUsageEvent',
  'adapterNestedWorkerEvent',
  'adapterProtocolHealthEvent',
  'workspaceEvent',
  'outOfBandInput',
] as const;

/** The methods that a run's machine answers in place of the daemon that was asked, since it alone has the worker. */
export const FORWARDED_METHODS = [
  'approval/decide',
  'policy/violation/decide',
  'run/extend',
  'run/timeoutAck',
  'run/cancel',
] as const;

/** The keys of the user's git config that count on a machine too: who commits, and how lines end. */
export const GIT_SETTINGS = ['user.name', 'user.email', 'core.autocrlf', 'core.eol'];
