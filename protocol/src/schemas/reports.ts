import { Type } from 'typebox';
import type { Static } from 'typebox';
import { AdapterCapabilities, DisplayCapabilities } from '../plugin/manifest.js';
import { Count, Nullable, Timestamp } from './common.js';

const { Optional } = Type;

const Outcome = {
  name: Type.String(),
  /** A skipped scenario counts neither for nor against a capability. */
  outcome: Type.Enum(['pass', 'fail', 'skipped']),
  passed: Type.Boolean(),
  detail: Type.String(),
  durationMs: Count,
  /** Set on a pass that proves nothing, because the plugin does not declare what the scenario is about. */
  untried: Optional(Type.Boolean()),
  /** A plugin that fails a core scenario is not used at all. */
  core: Type.Boolean(),
};

const Summary = {
  plugin: Type.Object({ name: Type.String(), version: Type.String() }),
  mode: Type.Enum(['fixture', 'live']),
  /** The version of the vendor or display that ran or, in fixture mode, that was recorded. */
  version: Nullable(Type.String()),
  createdAt: Timestamp,
  /** Whether every scenario passed. */
  passed: Type.Boolean(),
  /** What kept the scenarios from running. */
  error: Optional(Type.String()),
};

export const AdapterReport = Type.Object({
  adapter: Type.String(),
  ...Summary,
  model: Optional(Type.Enum(['scripted', 'vendor'])),
  declaredCapabilities: AdapterCapabilities,
  effectiveCapabilities: AdapterCapabilities,
  /** For a failed scenario, `downgrades` gives the highest value that each affected capability can have. */
  scenarios: Type.Array(Type.Object({ ...Outcome, downgrades: Optional(Type.Partial(AdapterCapabilities)) })),
  /** The adapter's set-ups, where they were tried. A fail lowers no capability. */
  setups: Optional(Type.Array(Type.Object(Outcome))),
});
export type AdapterReport = Static<typeof AdapterReport>;

export const DisplayReport = Type.Object({
  display: Type.String(),
  ...Summary,
  declaredCapabilities: DisplayCapabilities,
  effectiveCapabilities: DisplayCapabilities,
  scenarios: Type.Array(Type.Object(Outcome)),
});
export type DisplayReport = Static<typeof DisplayReport>;

export const MachineReport = Type.Object({
  machine: Type.String(),
  ...Summary,
  scenarios: Type.Array(Type.Object(Outcome)),
});
export type MachineReport = Static<typeof MachineReport>;
