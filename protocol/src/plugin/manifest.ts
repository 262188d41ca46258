import { Type } from 'typebox';
import type { Static } from 'typebox';
import { Name, Placement, VariableName } from '../schemas/common.js';

const PluginName = Type.String({
  pattern: '^[A-Za-z][A-Za-z0-9-]{0,63}$',
  title: 'letters, digits and hyphens, starting with a letter',
});

const Shared = {
  name: PluginName,
  /** The versions of the plugin contract that the plugin supports, as a semver range. */
  apiVersion: Name,
  /** The module with the default export, relative to the package. */
  entry: Name,
};

/** Declare only what the adapter does. The host refuses the rest, and conformance checks each claim. */
export const AdapterCapabilities = Type.Object({
  /** How prompts reach the vendor: typed into its `terminal`, or as `structured` messages. Informational only. */
  protocol: Type.Enum(['terminal', 'structured']),
  /** `session`: `launch` continues `resumeSessionId`. */
  resume: Type.Enum(['none', 'session']),
  /** `queued`: the vendor takes a further prompt after a turn. `activeTurn`: `interrupt` also stops a turn. */
  steering: Type.Enum(['none', 'queued', 'activeTurn']),
  /**
   * `observable`: the adapter reports requests, which a person answers in the pane. `controllable`: the adapter also
   * has `answerApproval`.
   */
  approvals: Type.Enum(['none', 'observable', 'controllable']),
  /** Whether the adapter reports the exact text of each answer. */
  structuredResult: Type.Boolean(),
  /** `perTurn`: a turn's tokens are reported before its end. `aggregate`: at some time before the vendor exits. */
  usage: Type.Enum(['none', 'aggregate', 'perTurn']),
  /** `observable`: the adapter reports the vendor's subagents. */
  nested: Type.Enum(['none', 'observable']),
  /** How a person can see the vendor's own interface; `attach` for any TUI. Informational only. */
  nativeView: Type.Enum(['none', 'attach', 'independentTui']),
  /** `readOnly`: the vendor may run only in the permission mode `readonly`. */
  workspaceControl: Type.Enum(['readOnly', 'write']),
  /** `vendorResumable`: a waiting run can go on after its worker was stopped. It needs `resume`. */
  durability: Type.Enum(['runtimeScoped', 'vendorResumable']),
  /** Whether `launch` passes `LaunchRequest.workerTools` to the vendor. */
  workerTools: Type.Boolean(),
});
export type AdapterCapabilities = Static<typeof AdapterCapabilities>;

/** Where a leader in omp finds the vendor's models, to offer them to a person. */
export const Models = Type.Object({
  /** The provider's name in omp's catalogue. */
  provider: Name,
  /** The ids that the vendor's own short names stand for. */
  aliases: Type.Record(Type.String(), Name),
});

/** How the dashboard shows an adapter: the data of an SVG path, drawn as a white line on a 16 by 16 tile of that colour. */
const Mark = Type.Object({
  colour: Type.String({ pattern: '^#[0-9a-fA-F]{6}$' }),
  path: Type.Optional(Type.String({ pattern: '^[0-9MmLlHhVvCcSsQqTtAaZz .,-]+$', maxLength: 2_000 })),
});

/** The `crew` block of an adapter's `package.json`. */
export const AdapterManifest = Type.Object({
  kind: Type.Literal('adapter'),
  ...Shared,
  /** Other names that commands and config may use for it. */
  aliases: Type.Optional(Type.Array(PluginName, { maxItems: 8 })),
  /**
   * Set on a base: an adapter for a whole protocol, which cannot run by itself. Its default export is a `BasePlugin`.
   * Packages name it in `extends`, and config describes an adapter under `adapters.NAME.BASE`.
   */
  isBase: Type.Optional(Type.Boolean()),
  /** The name of a base. The default export then returns a description, from which the base makes the adapter. */
  extends: Type.Optional(PluginName),
  capabilities: AdapterCapabilities,
  models: Type.Optional(Models),
  mark: Type.Optional(Mark),
});
export type AdapterManifest = Static<typeof AdapterManifest>;

export const DisplayCapabilities = Type.Object({
  /** False for a display that shows nothing. A run falls back to such a display. */
  visible: Type.Boolean(),
  placements: Type.Array(Placement),
  status: Type.Boolean(),
  notify: Type.Boolean(),
});
export type DisplayCapabilities = Static<typeof DisplayCapabilities>;

/** The `crew` block of a display's `package.json`. */
export const DisplayManifest = Type.Object({
  kind: Type.Literal('display'),
  ...Shared,
  /** The `auto` setting tries the display with the highest priority first. */
  priority: Type.Integer(),
  capabilities: DisplayCapabilities,
});
export type DisplayManifest = Static<typeof DisplayManifest>;

/** The `crew` block of a machine plugin's `package.json`. Its name is the scheme of its URLs. */
export const MachineManifest = Type.Object({
  kind: Type.Literal('machine'),
  ...Shared,
  /** A URL that shows how to write one. */
  example: Name,
  /** The variables that its command needs here. List none that the command would pass on to the machine. */
  variables: Type.Optional(Type.Array(VariableName, { maxItems: 64 })),
});
export type MachineManifest = Static<typeof MachineManifest>;

export const Manifest = Type.Union([AdapterManifest, DisplayManifest, MachineManifest]);
export type Manifest = Static<typeof Manifest>;
