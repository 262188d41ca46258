import type { Placement } from '../schemas/common.js';
import type { Attention } from '../schemas/records.js';
import type { RunState } from '../vocabulary.js';
import type { Availability, OpenedPane } from './descriptions.js';

/** The caller's environment, which may differ from the one that the daemon was started in. */
export interface DisplayContext {
  env: Record<string, string>;
}

/** What a pane may say about its run: ids and states, never the worker's text. */
export interface PaneStatus {
  runId: string;
  adapter: string;
  state: RunState;
  /** Why the run needs a person, if it does. A message that the vendor refused counts as `stalled`. */
  attention: Exclude<Attention['kind'], 'refused'> | null;
  /** The fields above in a few words, such as `example 3f2a9c1e working`. */
  title: string;
  /** False in the last status, once the worker has gone. */
  isLive: boolean;
}

export interface PaneRequest extends DisplayContext {
  /** The command that shows the worker. The display must pass each argument unchanged. */
  argv: string[];
  cwd: string;
  status: PaneStatus;
  /** One of the manifest's placements. Throw if it is unavailable. Null leaves the choice to the display. */
  placement: Placement | null;
}

/** Runs a private instance of a display, so that conformance does not touch the person's own. */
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
  /** Opens a pane. It must leave the focus where it is, if the display allows that. */
  open(request: PaneRequest): Promise<OpenedPane>;
  /** Closes a pane. A pane that is already gone is not an error. */
  close(pane: OpenedPane): Promise<void>;
  isOpen(pane: OpenedPane): Promise<boolean>;
  /** Shows the run's status on its pane. Needed for the `status` capability. */
  showStatus?(pane: OpenedPane, status: PaneStatus): Promise<void>;
  /** Alerts the person that the run needs them. Needed for the `notify` capability. */
  notify?(pane: OpenedPane, status: PaneStatus): Promise<void>;
  /** Without it, conformance opens its panes where the caller is. */
  rehearsal?: Rehearsal;
}
