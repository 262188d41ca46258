import { Type } from 'typebox';
import type { Static } from 'typebox';
import { Name, Placement } from '../schemas/common.js';

const PluginName = Type.String({
  pattern: '^[A-Za-z][A-Za-z0-9-]{0,63}$',
  title: 'letters, digits and hyphens, starting with a letter',
});

const Shared = {
  name: PluginName,
  /** The versions of the plugin contract that it works with, as a semver range. */
  apiVersion: Name,
  /** The module with the default export, relative to the package. */
  entry: Name,
};

export const AdapterCapabilities = Type.Object({
  protocol: Type.Enum(['terminal', 'structured']),
  resume: Type.Enum(['none', 'session']),
  steering: Type.Enum(['none', 'queued', 'activeTurn']),
  approvals: Type.Enum(['none', 'observable', 'controllable']),
  structuredResult: Type.Boolean(),
  usage: Type.Enum(['none', 'aggregate', 'perTurn']),
  nested: Type.Enum(['none', 'observable']),
  nativeView: Type.Enum(['none', 'attach', 'independentTui']),
  workspaceControl: Type.Enum(['readOnly', 'write']),
  durability: Type.Enum(['runtimeScoped', 'vendorResumable']),
  workerTools: Type.Boolean(),
});
export type AdapterCapabilities = Static<typeof AdapterCapabilities>;

/** The `crew` block of an adapter's `package.json`. */
export const AdapterManifest = Type.Object({
  kind: Type.Literal('adapter'),
  ...Shared,
  /** Other names that commands and config may use for it. */
  aliases: Type.Optional(Type.Array(PluginName, { maxItems: 8 })),
  capabilities: AdapterCapabilities,
});
export type AdapterManifest = Static<typeof AdapterManifest>;

/** The `crew` block of a display's `package.json`. */
export const DisplayManifest = Type.Object({
  kind: Type.Literal('display'),
  ...Shared,
  /** `auto` tries the highest first. */
  priority: Type.Integer(),
  capabilities: Type.Object({
    /** A display that shows nothing is what a run falls back to. */
    visible: Type.Boolean(),
    placements: Type.Array(Placement),
    status: Type.Boolean(),
    notify: Type.Boolean(),
  }),
});
export type DisplayManifest = Static<typeof DisplayManifest>;

export const Manifest = Type.Union([AdapterManifest, DisplayManifest]);
export type Manifest = Static<typeof Manifest>;
