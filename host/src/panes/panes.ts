import { messageOf } from '@crewd/protocol';
import type { CrewEvent, Params, Run } from '@crewd/protocol';
import type { DisplayManifest } from '@crewd/protocol/plugin';
import { singleton } from 'tsyringe';
import { Redactor } from '../journal/redactor.js';
import type { Catalog, PluginPackage } from '../plugins/catalog.js';
import { displaysIn, loadDisplay } from '../plugins/plugin-loader.js';
import { RunEditors } from '../runs/run-editor.js';
import { INSTALLATION } from '../system/installation.js';

export type DisplayPreference = Params<'run/submit'>['displayPreference'];

export interface PaneOrder {
  run: Run;
  attachSocket: string;
  preference: DisplayPreference;
  /** `display.backend`. */
  configured: string;
  catalog: Catalog;
  env: Record<string, string>;
}

type Pane = NonNullable<Run['pane']>;

/** Chooses a display for a run and opens its pane. Whatever fails, the run goes on unseen. */
@singleton()
export class Panes {
  constructor(
    private readonly editors: RunEditors,
    private readonly redactor: Redactor,
  ) {}

  async open(order: PaneOrder): Promise<void> {
    const { run, preference = {}, configured, catalog } = order;
    const displays = displaysIn(catalog);
    const asked = preference.ordered?.length ? preference.ordered : [configured];
    const candidates = asked.flatMap((name) =>
      name === 'auto' ? displays.map(({ manifest }) => manifest.name) : name,
    );
    const failures: string[] = [];
    let pane: Pane | undefined;
    for (const name of candidates) {
      const plugin = displays.find(({ manifest }) => manifest.name === name);
      pane = await this.openWith(plugin, order).catch((error: unknown) => {
        failures.push(`${name}: ${messageOf(error)}`);
        return undefined;
      });
      if (pane) break;
    }

    const unseen = displays.find(({ manifest }) => !manifest.capabilities.visible)!;
    const isDowngraded = !pane || (preference.placement !== undefined && pane.placement === null);
    pane ??= await this.openWith(unseen, order);
    const events: CrewEvent[] = [{ type: 'displayEvent', payload: { kind: 'displayPaneAttached', ...pane } }];
    if (isDowngraded) {
      const payload = {
        requestedBackend: this.redactor.detail(asked[0]!),
        requestedPlacement: preference.placement ?? null,
        actualBackend: pane.backend,
        reason: this.redactor.detail(failures.join('; ') || 'no display that shows panes is available'),
      };
      events.unshift({ type: 'paneDowngraded', payload });
    }
    await this.editors.commit(run.runId, (editor) => events.forEach((event) => editor.append(event)));
  }

  private async openWith(plugin: PluginPackage<DisplayManifest> | undefined, order: PaneOrder): Promise<Pane> {
    if (!plugin) throw new Error('no such display is installed');
    const { run, attachSocket, preference, env } = order;
    const { name, capabilities } = plugin.manifest;
    const placement = capabilities.visible ? (preference?.placement ?? capabilities.placements[0] ?? null) : null;
    if (placement !== null && !capabilities.placements.includes(placement)) throw new Error(`it has no ${placement}`);
    if (capabilities.visible && process.env.CREW_FORCE_HIDDEN_DISPLAYS !== undefined) {
      throw new Error('CREW_FORCE_HIDDEN_DISPLAYS is set');
    }
    const display = await loadDisplay(plugin);
    const availability = await display.probe({ env });
    if (!availability.available) throw new Error(availability.reason);
    const argv = [...INSTALLATION.crewd, 'attach', run.runId, '--socket', attachSocket];
    const title = `${run.adapter} ${run.runId.slice(0, 8)}`;
    const { paneRef } = await display.open({ argv, cwd: run.workspacePath!, title, placement, env });
    return { backend: name, placement, paneRef };
  }
}
