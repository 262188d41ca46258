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
