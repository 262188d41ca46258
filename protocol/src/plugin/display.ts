import type { Placement } from '../schemas/common.js';
import type { Availability, OpenedPane } from './descriptions.js';

/** Where the caller is. It may not be where the daemon was started. */
export interface DisplayContext {
  env: Record<string, string>;
}

export interface PaneRequest extends DisplayContext {
  /** The command that shows the worker. Run it as it is, with no shell between. */
  argv: string[];
  cwd: string;
  title: string;
  /** One of the manifest's placements; null if it has none. */
  placement: Placement | null;
}

export interface Pane extends DisplayContext {
  paneRef: string;
}

/** Shows workers to a person. Each call has a deadline, and no failure here fails a run. */
export interface Display {
  /** Whether a pane could be opened now. It must not start or change anything. */
  probe(context: DisplayContext): Promise<Availability>;
  open(request: PaneRequest): Promise<OpenedPane>;
  /** Closing a pane that is already gone is no error. */
  close(pane: Pane): Promise<void>;
  isOpen(pane: Pane): Promise<boolean>;
}
