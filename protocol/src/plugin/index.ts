import type { Adapter } from './adapter.js';
import type { ScreenReading } from './descriptions.js';
import type { Display } from './display.js';
import type { Screen } from './evidence.js';

export type * from './adapter.js';
export type {
  Action,
  Availability,
  Delivery,
  Launch,
  Observation,
  OpenedPane,
  ScreenReading,
  Vendor,
} from './descriptions.js';
export type * from './display.js';
export type * from './evidence.js';
export type { AdapterCapabilities, AdapterManifest, DisplayManifest, Manifest } from './manifest.js';
export type * from './scripted.js';
export type { Decision, Placement, TurnOutcome, Usage } from '../schemas/common.js';
export type { PermissionMode } from '../vocabulary.js';

/** What a vendor's screens look like. */
export interface ScreenLayout {
  /** Matches the composer's first row, from its start to just before the first typed character. */
  marker: RegExp;
  /** Matches the row above the composer and the row below it, for a vendor that draws a frame. */
  border: RegExp;
  /** Tried in order on the whole screen when it has no composer. Each detail names a dialog. */
  dialogs: [pattern: RegExp, detail: string][];
}

/** What the host hands a plugin: pure helpers for what most vendors share. */
export interface HostApi {
  /** The version of the plugin contract. */
  apiVersion: string;
  /**
   * Makes text safe to type. Control characters become their visible symbols. Text that a composer could take for a
   * command is led by "Task: ", and a final space keeps a last `\` or `@word` from taking the Enter.
   */
  literal(text: string): string;
  /** Wraps text in bracketed pastes, each within the limits given. */
  paste(text: string, limits?: { chars: number; lines: number }): string;
  /** Reads a screen that has a framed composer. */
  readComposer(screen: Screen, layout: ScreenLayout): ScreenReading;
  /** A short, stable hash of a JSON value: what state can keep in place of text. */
  digest(value: unknown): string;
}

/** The default export of an adapter's entry. It imports nothing of Crew at run time. */
export type AdapterPlugin<State = unknown> = (host: HostApi) => Adapter<State>;

/** The default export of a display's entry. */
export type DisplayPlugin = (host: HostApi) => Display;
