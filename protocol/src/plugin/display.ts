import type { Placement } from '../schemas/common.js';
import type { Attention } from '../schemas/records.js';
import type { RunState } from '../vocabulary.js';
import type { Availability, OpenedPane } from './descriptions.js';

/** Where the caller is. It may not be where the daemon was started. */
export interface DisplayContext {
  env: Record<string, string>;
}

/** What a pane may say about its run: ids and states, never the worker's text. */
export interface PaneStatus {
  runId: string;
  adapter: string;
  state: RunState;
  /** A message that the vendor refused counts as `stalled`. */
  attention: Exclude<Attention['kind'], 'refused'> | null;
  /** Those in a few words, such as `example 3f2a9c1e working`. */
  title: string;
  /** False in the last status, once the worker has gone. */
  isLive: boolean;
}

export interface PaneRequest extends DisplayContext {
  /** The command that shows the worker. Each word must reach it as it is. */
  argv: string[];
  cwd: string;
  status: PaneStatus;
  /** One of the manifest's placements: throw if it cannot be had. Null leaves the choice to the display. */
  placement: Placement | null;
}

/** What lets conformance try a display without touching the person's own. */
export interface Rehearsal {
  /** Starts a private instance that keeps its files in `directory`. Gives the context of a caller inside it. */
  start(directory: string, context: DisplayContext): Promise<DisplayContext>;
  /** Ends that instance, with all its panes. */
  stop(context: DisplayContext): Promise<void>;
  /** The title that a pane shows now. */
  titleOf?(pane: OpenedPane): Promise<string>;
}

/**
 * Shows workers to a person. Each call has a deadline, and no failure here fails a run. Calls after `open` get only
 * what it returned, and may come from a later daemon, so `handle` must hold all that they need.
 */
export interface Display {
  /** Whether a pane could be opened now. It must not start or change anything. */
  probe(context: DisplayContext): Promise<Availability>;
  /** Must leave the focus where it is, if the display lets it. */
  open(request: PaneRequest): Promise<OpenedPane>;
  /** Closing a pane that is already gone is no error. */
  close(pane: OpenedPane): Promise<void>;
  isOpen(pane: OpenedPane): Promise<boolean>;
  /** Needed for the `status` capability. */
  showStatus?(pane: OpenedPane, status: PaneStatus): Promise<void>;
  /** The run has come to need a person. Needed for the `notify` capability. */
  notify?(pane: OpenedPane, status: PaneStatus): Promise<void>;
  /** Without it, conformance opens its panes where the caller is. */
  rehearsal?: Rehearsal;
}
