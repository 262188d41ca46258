/** The vendor ran a hook command. */
export interface HookCall {
  kind: 'hook';
  /** The name that the adapter gave the hook command. */
  name: string;
  /** Its standard input, parsed as JSON; null if it was not JSON. */
  payload: unknown;
  /** Names this call in a `reply` action. Only an `ask` hook waits for one. */
  callId: string;
}

/** The vendor stopped waiting for an `ask` hook before it had a reply. */
export interface HookHangUp {
  kind: 'hookHangUp';
  callId: string;
}

/** One JSON line from the adapter's own code inside the vendor. */
export interface BridgeMessage {
  kind: 'bridge';
  message: unknown;
}

/** One line of a followed transcript, or the whole of a followed status file, parsed as JSON. */
export interface FileEntry {
  kind: 'entry';
  /** From the `follow` observation. */
  tag: string;
  entry: unknown;
}

/** A transcript was rewritten without its last lines. Lines that were already given are not given again. */
export interface TranscriptRewound {
  kind: 'rewound';
  tag: string;
}

/**
 * The time in `wakeAt` has come, and all evidence written before it has been given. The host also sends a wake at
 * launch, so that the adapter can ask to follow files, and may send others unasked.
 */
export interface Wake {
  kind: 'wake';
  /**
   * Set on one unasked wake, when a `readyOnComposer` vendor first shows its composer. A deadline that is counted from
   * here leaves out a slow start, and the time that a person took over a dialog.
   */
  isReady?: boolean;
}

/**
 * Raw evidence of what a worker does. Each piece is interpreted once, even across a daemon crash.
 *
 * Each channel (hooks and bridge together; each file) keeps its own order. Between channels the one promise is that a
 * hook call is given before file content that was written well after it: a daemon that is catching up gives all the
 * hook calls first. So take turn boundaries from one channel.
 */
export type Evidence = (HookCall | HookHangUp | BridgeMessage | FileEntry | TranscriptRewound | Wake) & {
  /** Milliseconds since the epoch: when the keeper received it or, for a file, when the daemon read it. */
  at: number;
};

/** The worker's terminal, as a real emulator rendered it. */
export interface Screen {
  /** The visible rows, without trailing spaces. */
  rows: string[];
  /** The same rows with dim text blanked, which is how vendors draw placeholders. */
  brightRows: string[];
  cursor: { row: number; column: number; visible: boolean };
  columns: number;
  title: string;
}
