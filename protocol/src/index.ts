// Schemas are exported as types only: loading TypeBox would cost every command a quarter of a second.
export type {
  Action,
  Decision,
  DeliveryMode,
  Placement,
  Redacted,
  SettledOutcome,
  TurnOutcome,
  Usage,
} from './schemas/common.js';
export type { AdapterConfig, Config, ConfigLayer, MachineConfig } from './schemas/config.js';
export type { Brief, BriefStanding, InboxItem, Project, Report, TaskNote, Verification } from './schemas/delegation.js';
export type { CrewEvent, Envelope, EventPayload, EventType } from './schemas/events.js';
export type { Input, InputName } from './schemas/inputs.js';
export type { Branch, Landing, PullRequest } from './schemas/landing.js';
export type { MethodName, Params, Result } from './schemas/methods/index.js';
export type { Plan, PlanCost, PlanTask, PlanWorker, QueuedRun } from './schemas/plans.js';
export type {
  Approval,
  Artifact,
  Attention,
  DeliveryState,
  Lease,
  Message,
  MessageContent,
  MessageKind,
  Profile,
  Run,
  RunFlags,
  Task,
  Worker,
} from './schemas/records.js';
export type { AdapterReport, DisplayReport, MachineReport } from './schemas/reports.js';
export type { ChildRequest, Question, Violation } from './schemas/requests.js';

export * from './capabilities.js';
export * from './client/client.js';
export * from './client/connect.js';
export * from './client/resilient-client.js';
export * from './clock.js';
export * from './commands.js';
export * from './config-defaults.js';
export * from './errors.js';
export * from './framing.js';
export * from './limits.js';
export * from './link.js';
export * from './paths.js';
export * from './vocabulary.js';
export * from './worker-trace.js';
export * from './run-board.js';
export * from './tool-results.js';
export { TAKES_CALLER_ENV } from './leader/table.js';
export type { LinkWork, RepositorySettings } from './schemas/methods/link.js';
