import { Type } from 'typebox';
import type { Static, TSchema } from 'typebox';
import { LIMITS } from '../limits.js';
import {
  DeliveryMode,
  MachineName,
  Name,
  Nullable,
  PermissionModeName,
  RequestedWorkspaceMode,
  Strict,
  VariableName,
} from './common.js';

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

/** Adds a description to a config key. Editors show it, and the build copies it into `docs/configuration.md`. */
function Key<Schema extends TSchema>(schema: Schema, description: string): Schema {
  return Type.With(schema, { description }) as Schema;
}

const Limits = Strict({
  maxConcurrentWorkers: Key(
    Positive,
    'The most workers with an unsettled turn at once. It refuses a follow-up only if the worker must be started again',
  ),
  maxLiveSessions: Key(
    Positive,
    'The most live workers. It must be at least `maxConcurrentWorkers`; if unset, it rises to match',
  ),
  inactivityTimeoutSec: Key(
    Seconds,
    'Seconds without activity in a turn before a timeout is journaled. The worker keeps running',
  ),
  totalTimeoutSec: Key(Seconds, 'Seconds that a turn may last before a timeout is journaled. The worker keeps running'),
  maxTokensPerRun: Key(
    Nullable(Positive),
    'A run is paused once its input and output tokens exceed this. Cache reads count in full, at every model call',
  ),
  maxCostPerRun: Key(
    Nullable(Type.Number({ minimum: 0.0001, maximum: 1e9 })),
    'A run is paused once its cost in US dollars, stated or estimated, exceeds this',
  ),
  orphanGraceSec: Key(Seconds, 'Seconds that a worker keeps running with no daemon'),
});

const AdapterConfig = Strict({
  enabled: Key(Type.Boolean(), 'If false, runs of this adapter are refused as `adapter_unavailable`'),
  bin: Key(Nullable(Text), "The program, if not the vendor's usual one on PATH. Relative to the repository"),
  mode: Key(Type.Enum(['tui', 'headless']), 'Only `tui`. `headless` is retired, and refused'),
  delivery: Key(
    DeliveryMode,
    'How prompts reach the vendor: its own `channel`, `paste`, or `auto` for the first that works',
  ),
  model: Key(Nullable(Name), 'The model, unless the run names one'),
  permissionMode: Key(
    PermissionModeName,
    'The default permission mode of runs, and the widest that a leader may ask for',
  ),
  approver: Key(Type.Enum(['human', 'leader']), 'Who decides approvals: `human`, or `leader` to let a model decide'),
  subagents: Key(
    Type.Enum(['allow', 'quarantine', 'cancel']),
    'What happens when a worker starts a subagent: `allow`, `quarantine` or `cancel`',
  ),
  extraArgs: Key(Type.Array(Type.String({ maxLength: 4096 }), { maxItems: 256 }), 'More arguments for the vendor'),
  env: Key(
    Type.Array(VariableName, { maxItems: 256 }),
    'More variables to pass on, by name; `PREFIX*` matches several',
  ),
  acp: Type.Optional(
    Key(Type.Object({}, { additionalProperties: true }), 'Describes an [ACP agent](acp.md), which then has this name'),
  ),
  ignoreConformance: Key(Type.Boolean(), 'If true, the declared capabilities apply even where conformance failed'),
});
export type AdapterConfig = Static<typeof AdapterConfig>;

const PrepareStep = Strict({
  name: Name,
  command: Command,
  timeoutSec: Type.Optional(Seconds),
  optional: Type.Optional(Type.Boolean()),
  note: Type.Optional(Text),
  exclude: Type.Optional(Type.Array(InnerPath, { maxItems: 256 })),
  /** What the step makes, to be copied into later workspaces while the files in `keys` are the same. */
  cache: Type.Optional(
    Strict({
      keys: Type.Array(InnerPath, { minItems: 1, maxItems: 256 }),
      paths: Type.Array(InnerPath, { minItems: 1, maxItems: 256 }),
    }),
  ),
});

const Display = Strict({
  backend: Key(Name, "A display's name, or `auto`"),
  closeOnExit: Key(
    Type.Enum(['onSuccess', 'never', 'always']),
    'When a pane closes with its worker: `onSuccess`, `never` or `always`',
  ),
});
const Workspace = Strict({
  defaultMode: Key(RequestedWorkspaceMode, '`shared`, `isolated` or `copy`, for a run that names none'),
  copyMaxBytes: Key(Positive, 'The most bytes that a copy or an include may take'),
  copyMaxFiles: Key(Positive, 'The most files that a copy or an include may take'),
  cacheMaxBytes: Key(Positive, 'The most bytes that the cache of prepare steps may hold'),
  prepare: Key(
    Type.Array(PrepareStep, { maxItems: 64 }),
    'Steps that run in each new workspace before its worker starts',
  ),
});
const Dashboard = Strict({
  enabled: Key(Type.Boolean(), 'If true, the daemon serves the dashboard'),
  port: Key(Type.Integer({ minimum: 0, maximum: 65_535 }), 'The port on 127.0.0.1; 0 picks a free port'),
});
const Retention = Strict({
  period: Key(
    Type.String({ pattern: '^[1-9][0-9]*(h|d|w|mo|y)$', title: 'a period such as 30d (h, d, w, mo or y)' }),
    'How long `crewd clean` keeps ended runs, in `h`, `d`, `w`, `mo` or `y`',
  ),
  maxRuns: Key(Positive, 'How many ended runs `crewd clean` keeps, newest first'),
});
const Security = Strict({
  patterns: Key(
    Type.Array(Text, { maxItems: 256 }),
    'JavaScript regular expressions to redact. A broken or slow one is refused',
  ),
});
const Plugins = Key(
  Type.Array(Text, { maxItems: 256 }),
  "Plugins by package name or path, from the config file's directory",
);
const Verify = Strict({
  command: Key(
    Nullable(Command),
    "The command that checks a run's work in a fresh checkout. It must pass before `merge` and `land`",
  ),
  timeoutSec: Key(Seconds, 'Seconds that `verify.command` may take'),
  concurrency: Key(Type.Integer({ minimum: 1, maximum: 64 }), 'How many verifications run at once'),
});
const Land = Strict({
  attempts: Key(
    Type.Integer({ minimum: 1, maximum: 20 }),
    "How often `land --send-back` tries a run's work, the first time included",
  ),
  leaderBranches: Key(
    Type.Array(Name, { maxItems: 256 }),
    'The branches that a leader may land on, by name; `PREFIX*` matches several',
  ),
});
const Approvals = Strict({
  allow: Key(Type.Array(Text, { maxItems: 256 }), 'The commands that any worker may run without asking'),
});
const Rate = Type.Number({ minimum: 0, maximum: 1e6 });
const Price = Strict({ input: Rate, cachedInput: Type.Optional(Rate), cacheWrite: Type.Optional(Rate), output: Rate });
const Prices = Key(
  Type.Record(Type.String(), Price, { maxProperties: 256 }),
  "US dollars for a million tokens, by model's name. They override the built-in table",
);
const MachineConfig = Strict({
  url: Key(Text, 'How to reach it. The scheme names a machine plugin'),
  crewd: Type.Optional(Key(Text, "Crew's command there, if that is not on its PATH")),
  env: Type.Optional(
    Key(Type.Array(VariableName, { maxItems: 256 }), 'More variables for the command that reaches it, by name'),
  ),
});
export type MachineConfig = Static<typeof MachineConfig>;
const Machines = Key(
  Type.Record(Type.String(), MachineConfig, { maxProperties: LIMITS.machines, propertyNames: MachineName }),
  "Other [machines](machines.md), by name. Only the user's own layer may have it",
);
const Notify = Strict({
  command: Key(Nullable(Command), 'The command to run when a run settles, ends or needs a person'),
});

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
    land: Type.Partial(Land, STRICT),
    approvals: Type.Partial(Approvals, STRICT),
    prices: Prices,
    notify: Type.Partial(Notify, STRICT),
    machines: Machines,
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
  land: Static<typeof Land>;
  approvals: Static<typeof Approvals>;
  prices: Static<typeof Prices>;
  notify: Static<typeof Notify>;
  machines: Record<string, MachineConfig>;
}
