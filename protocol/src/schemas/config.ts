import { Type } from 'typebox';
import type { Static } from 'typebox';
import { Name, Nullable, PermissionModeName, RequestedWorkspaceMode, Strict, VariableName } from './common.js';

const Positive = Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER });
/** 24 days: the longest that a Node timer holds. */
const Seconds = Type.Integer({ minimum: 1, maximum: 2_073_600 });
const Text = Type.String({ minLength: 1, maxLength: 4096 });
const Command = Type.Union([Text, Type.Array(Text, { minItems: 1 })]);
const InnerPath = Type.String({
  maxLength: 4096,
  pattern: '^(\\./)?((?!\\.\\.?(/|$))[^/*?\\\\\\u0000]+(/|$))+$',
  title: 'a path from the top of the workspace, such as .cache/index, with no wildcard and no ".."',
});
const STRICT = { additionalProperties: false };

const Limits = Strict({
  maxConcurrentWorkers: Positive,
  maxLiveSessions: Positive,
  inactivityTimeoutSec: Seconds,
  totalTimeoutSec: Seconds,
  maxTokensPerRun: Nullable(Positive),
  orphanGraceSec: Seconds,
});

const AdapterConfig = Strict({
  enabled: Type.Boolean(),
  bin: Nullable(Text),
  mode: Type.Enum(['tui', 'headless']),
  model: Nullable(Name),
  permissionMode: PermissionModeName,
  approver: Type.Enum(['human', 'leader']),
  subagents: Type.Enum(['allow', 'quarantine', 'cancel']),
  extraArgs: Type.Array(Type.String({ maxLength: 4096 }), { maxItems: 256 }),
  env: Type.Array(VariableName, { maxItems: 256 }),
  ignoreConformance: Type.Boolean(),
});
export type AdapterConfig = Static<typeof AdapterConfig>;

const PrepareStep = Strict({
  name: Name,
  command: Command,
  timeoutSec: Type.Optional(Seconds),
  optional: Type.Optional(Type.Boolean()),
  note: Type.Optional(Text),
  exclude: Type.Optional(Type.Array(InnerPath, { maxItems: 256 })),
});

const Display = Strict({ backend: Name, closeOnExit: Type.Enum(['onSuccess', 'never', 'always']) });
const Workspace = Strict({
  defaultMode: RequestedWorkspaceMode,
  copyMaxBytes: Positive,
  copyMaxFiles: Positive,
  prepare: Type.Array(PrepareStep, { maxItems: 64 }),
});
const Dashboard = Strict({ enabled: Type.Boolean(), port: Type.Integer({ minimum: 0, maximum: 65_535 }) });
const Retention = Strict({
  period: Type.String({ pattern: '^[1-9][0-9]*(h|d|w|mo|y)$', title: 'a period such as 30d (h, d, w, mo or y)' }),
  maxRuns: Positive,
});
const Security = Strict({ patterns: Type.Array(Text, { maxItems: 256 }) });
const Plugins = Type.Array(Text, { maxItems: 256 });
const Verify = Strict({ command: Nullable(Command), timeoutSec: Seconds });
const Notify = Strict({ command: Nullable(Command) });

/** One `crew.json` file. Every key is optional and no other is allowed. */
export const ConfigLayer = Type.Partial(
  Type.Object({
    $schema: Type.String(),
    limits: Type.Partial(Limits, STRICT),
    display: Type.Partial(Display, STRICT),
    adapters: Type.Record(Type.String(), Type.Partial(AdapterConfig, STRICT)),
    workspace: Type.Partial(Workspace, STRICT),
    dashboard: Type.Partial(Dashboard, STRICT),
    retention: Type.Partial(Retention, STRICT),
    security: Type.Partial(Security, STRICT),
    plugins: Plugins,
    verify: Type.Partial(Verify, STRICT),
    notify: Type.Partial(Notify, STRICT),
  }),
  STRICT,
);
export type ConfigLayer = Static<typeof ConfigLayer>;

/** The layers merged over the defaults. Adapters are looked up by name instead, since a name may have aliases. */
export interface Config {
  limits: Static<typeof Limits>;
  display: Static<typeof Display>;
  workspace: Static<typeof Workspace>;
  dashboard: Static<typeof Dashboard>;
  retention: Static<typeof Retention>;
  security: Static<typeof Security>;
  plugins: string[];
  verify: Static<typeof Verify>;
  notify: Static<typeof Notify>;
}
