import type { AcpDescription } from './acp.js';
import type { Adapter, Prompt } from './adapter.js';
import type { Delivery, Observation, ScreenReading } from './descriptions.js';
import type { Display } from './display.js';
import type { Screen } from './evidence.js';

export type * from './acp.js';
export type * from './adapter.js';
export type {
  Action,
  Availability,
  CallReading,
  Delivery,
  Launch,
  Observation,
  OpenedPane,
  ScreenReading,
  SetupCheck,
  ShellCommand,
  Vendor,
} from './descriptions.js';
export type * from './display.js';
export type * from './evidence.js';
export type * from './machine.js';
export type {
  AdapterCapabilities,
  AdapterManifest,
  DisplayCapabilities,
  DisplayManifest,
  MachineManifest,
  Manifest,
} from './manifest.js';
import type { Machine } from './machine.js';
export type * from './scripted.js';
export type * from './wire-format.js';
export type { Decision, DeliveryMode, Placement, TurnOutcome, Usage } from '../schemas/common.js';
export type { PermissionMode } from '../vocabulary.js';

/** What a vendor's screens look like. */
export interface ScreenLayout {
  /** Matches the composer's first row, from its start to just before the first typed character. */
  marker: RegExp;
  /**
   * Matches the row above the composer and the row below it. Without a frame, the composer is the marked row at the
   * visible cursor and the indented rows under it.
   */
  border?: RegExp;
  /** Matches the upper border when a long draft has pushed the marker out of sight. */
  scrolled?: RegExp;
  /** Matches each row of a draft. Give it if a tall draft can push the upper border off the screen. */
  draftRow?: RegExp;
  /** Matches the whole of what an empty composer shows after its marker, if that is not dim. */
  placeholder?: RegExp;
  /** Tried in order on the whole screen when it has no composer. Each detail names a dialog. */
  dialogs: [pattern: RegExp, detail: string][];
}

/** The limits on what can be pasted intact into a vendor's composer. */
export interface PasteLimits {
  /** A longer prompt is written to the run's `messages` directory, and a line that names the file is pasted instead. */
  maxBytes: number;
  /** Cuts the text into several pastes, each at most this large, and also wherever `breakAt` matches. */
  pieces?: { chars: number; lines: number; breakAt?: RegExp };
  /** Matches the trimmed prompts that the composer takes for commands. Without it, all but plain prose counts as one. */
  commands?: RegExp;
}

/** What the host hands a plugin: pure helpers for what most vendors share. */
export interface HostApi {
  /** The version of the plugin contract. */
  apiVersion: string;
  /**
   * Delivers a prompt by bracketed paste and Enter, as literal text. Control characters become their visible symbols.
   * Text that a composer could take for a command gets the prefix "Task: ". A trailing space keeps a final `\` or
   * `@word` from consuming the Enter.
   */
  paste(prompt: Prompt, limits: PasteLimits): Delivery;
  /** For a prompt that is too long for a channel: the `files` of its delivery, and a line to send in its place. */
  inFile(prompt: Prompt): { pointer: string; files: Record<string, string> };
  /** For a channel: puts "Task: " before a text that `commands` matches. By default, that is one with a leading slash. */
  literal(text: string, commands?: RegExp): string;
  /** Gives `--name=value` for each text, `--name` for each `true`, and nothing for any other value. */
  flags(values: Record<string, string | boolean | null | undefined>): string[];
  /** Ends a turn on a provider's error: as `quota` if its HTTP status or its words say so, and else as `apiError`. */
  failedTurn(message: string, status?: number): Observation;
  /** The text of a message's content, which providers give as a string, a part or a list of parts. */
  textOf(content: unknown): string;
  /** The keys that paste one line of literal text, for a dialog's field. */
  pasteLine(text: string): string;
  /**
   * What a terminal sends for a key binding as vendors spell it: `enter`, `ctrl+j`, `alt-enter`, or the chord
   * `ctrl+x ctrl+s`. A key that only the kitty keyboard protocol can spell is given in that. Null for an unknown name.
   */
  keysFor(binding: string): string | null;
  /** Finds the composer or a known dialog on a screen. */
  readComposer(screen: Screen, layout: ScreenLayout): ScreenReading;
  /** Quotes text as one word for a POSIX shell. */
  shellQuote: (word: string) => string;
  /** Gives the lines of `before`, each after a `-`, and then those of `after`, each after a `+`. */
  showChange(before: string, after: string): string;
  /** Returns a short, stable hash of a JSON value, which an adapter's state can hold instead of text. */
  digest(value: unknown): string;
}

/** The default export of an adapter's entry. It imports nothing of Crew at run time. */
export type AdapterPlugin<State = unknown> = (host: HostApi) => Adapter<State>;

/** The default export of a base's entry. A description comes from a package or from config, and is not checked yet. */
export type BasePlugin<State = unknown> = (host: HostApi, description: unknown) => Adapter<State>;

/** The default export of a package that has `"extends": "acp"`. */
export type AcpPlugin = (host: HostApi) => AcpDescription;

/** The default export of a display's entry. */
export type DisplayPlugin = (host: HostApi) => Display;

/** The default export of a machine plugin's entry. */
export type MachinePlugin = (host: HostApi) => Machine;
