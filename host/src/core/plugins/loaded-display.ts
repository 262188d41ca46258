import type {
  Availability,
  Display,
  DisplayContext,
  DisplayManifest,
  OpenedPane,
  PaneRequest,
  PaneStatus,
} from '@crewd/protocol/plugin';
import type { PluginPackage } from './catalog.js';
import { PluginGuard } from './plugin-guard.js';

/** A display whose every call has a deadline and a checked answer. */
export class LoadedDisplay {
  private readonly guard: PluginGuard;

  constructor(
    plugin: PluginPackage<DisplayManifest>,
    private readonly definition: Display,
  ) {
    this.guard = new PluginGuard(plugin);
  }

  /** This display as a `Display` of the plugin API, with the same deadlines and checks. */
  get guarded(): Display {
    const { guard } = this;
    const { rehearsal } = this.definition;
    return {
      probe: (context) => this.probe(context),
      open: (request) => this.open(request),
      close: (pane) => this.close(pane),
      isOpen: (pane) => this.isOpen(pane),
      showStatus: (pane, status) => guard.within('showStatus', () => this.definition.showStatus!(pane, status)),
      rehearsal: rehearsal && {
        start: (directory, context) => guard.within('rehearsal.start', () => rehearsal.start(directory, context)),
        stop: (context) => guard.within('rehearsal.stop', () => rehearsal.stop(context)),
        titleOf: rehearsal.titleOf && ((pane) => guard.within('rehearsal.titleOf', () => rehearsal.titleOf!(pane))),
      },
    };
  }

  async probe(context: DisplayContext): Promise<Availability> {
    const availability = await this.guard.within('probe', () => this.definition.probe(context));
    return this.guard.checked('probe', 'Availability', () => availability);
  }

  async open(request: PaneRequest): Promise<OpenedPane> {
    const pane = await this.guard.within('open', () => this.definition.open(request));
    return this.guard.checked('open', 'OpenedPane', () => pane);
  }

  close(pane: OpenedPane): Promise<void> {
    return this.guard.within('close', () => this.definition.close(pane));
  }

  isOpen(pane: OpenedPane): Promise<boolean> {
    return this.guard.within('isOpen', () => this.definition.isOpen(pane));
  }

  tell(what: 'showStatus' | 'notify', pane: OpenedPane, status: PaneStatus): Promise<void> {
    return this.guard.within(what, async () => this.definition[what]?.(pane, status));
  }
}
