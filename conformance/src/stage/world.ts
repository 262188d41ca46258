import type { ModelRequest, Script } from '../model/script.js';

/** What lies outside Crew: a vendor and its model, or the recording of them. */
export interface World {
  /** The worker's HOME. */
  home: string;
  /** The caller's environment for a launch. */
  env: Record<string, string>;
  /** What a scripted model has been asked. Read it only inside `witness` and `meet`. */
  requests: ModelRequest[];
  play(script: Script): void;
  /** Notes a text that the scenario sends, which a recording must keep. */
  note(text: string): void;
  /** Waits until the vendor of the latest launch has come this far, by `hasArrived` or by its recording. */
  meet(name: string, hasArrived: () => boolean): Promise<void>;
  /** A fact outside Crew: as `look` finds it or, for a vendor that was sent the same, as it was recorded. */
  witness<Value>(name: string, look: () => Value | Promise<Value>): Promise<Value>;
  /** What a replay is waiting for, if anything. */
  holdUp(): string | undefined;
  close(): void;
}
