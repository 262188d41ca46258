import { messageOf, narrowDisplay } from '@crewd/protocol';
import type { Params, Run, RuntimePaths } from '@crewd/protocol';
import type { DisplayManifest, OpenedPane } from '@crewd/protocol/plugin';
import { inject, singleton } from 'tsyringe';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import type { LaunchContext } from '../launching/launch-planner.js';
import type { PluginPackage } from '../plugins/catalog.js';
import { displaysIn, loadDisplay } from '../plugins/plugin-loader.js';
import { findingsIn, storedReports } from '../plugins/report-store.js';
import { RunEditors } from '../runs/run-editor.js';
import { INSTALLATION } from '../system/installation.js';
import { PATHS } from '../system/tokens.js';
import { Turns } from '../system/turns.js';
import { PaneFollower } from './pane-follower.js';
import { paneStatusOf } from './pane-status.js';

export type DisplayPreference = Params<'run/submit'>['displayPreference'];
type DisplayPackage = PluginPackage<DisplayManifest>;

export interface PaneOrder {
  runId: string;
  attachSocket: string;
  preference: DisplayPreference;
  context: LaunchContext;
}

/** The outcome of trying displays in turn. */
interface Search {
  found?: { plugin: DisplayPackage; pane: OpenedPane };
  /** Why each display that was tried gave no pane. */
  reasons: string[];
  /** Whether a pane was to be expected: one was asked for, or a display that is there failed. */
  isLetDown: boolean;
}

/** Chooses a display for a run and opens its pane. Whatever fails, the run goes on unseen. */
@singleton()
export class PaneOpener {
  /** One at a time, because where a pane fits depends on the one before. */
  private readonly turns = new Turns(1);

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly redactor: Redactor,
    private readonly follower: PaneFollower,
  ) {}

  async open(order: PaneOrder): Promise<NonNullable<Run['pane']>> {
    const { runId, preference = {}, context } = order;
    const { backend: configured, closeOnExit } = context.settings.config.display;
    const asked = preference.ordered?.length ? preference.ordered : [configured];
    const displays = displaysIn(context.catalog);
    const search = await this.search(asked, displays, order);
    const unseen = displays.find(({ manifest }) => !manifest.capabilities.visible)!;
    const { plugin, pane } = search.found ?? { plugin: unseen, pane: await this.openWith(unseen, order) };
    const attached = { backend: plugin.manifest.name, placement: pane.placement, paneRef: pane.paneRef };

    await this.editors.commit(runId, (editor) => {
      if (!search.found && search.isLetDown) {
        const payload = {
          requestedBackend: this.redactor.detail(asked[0]!),
          requestedPlacement: preference.placement ?? null,
          actualBackend: attached.backend,
          reason: this.redactor.detail(search.reasons.join('; ')),
        };
        editor.append({ type: 'paneDowngraded', payload });
      }
      editor.append({ type: 'displayEvent', payload: { kind: 'displayPaneAttached', ...attached } });
      if (pane.paneRef !== null) this.follower.remember({ runId, plugin, pane, closeOnExit });
    });
    return attached;
  }

  private async search(asked: string[], displays: DisplayPackage[], order: PaneOrder): Promise<Search> {
    const visible = displays.filter(({ manifest }) => manifest.capabilities.visible);
    const search: Search = { reasons: [], isLetDown: order.preference?.placement !== undefined };
    for (const wish of asked) {
      const named = displays.find(({ manifest }) => manifest.name === wish);
      if (named && !visible.includes(named)) return { ...search, isLetDown: search.reasons.length > 0 };
      if (process.env.CREW_FORCE_HIDDEN_DISPLAYS !== undefined) {
        return { reasons: ["CREW_FORCE_HIDDEN_DISPLAYS is set in the daemon's environment"], isLetDown: true };
      }
      search.isLetDown ||= wish !== 'auto';
      if (!named && wish !== 'auto') search.reasons.push(`${wish}: no such display is installed`);
      for (const plugin of wish === 'auto' ? visible : [named ?? []].flat()) {
        try {
          const availability = await (await loadDisplay(plugin)).probe({ env: order.context.callerEnv });
          if (availability.available) {
            const proven = this.narrow(plugin, availability.version ?? null);
            return { ...search, found: { plugin: proven, pane: await this.openWith(proven, order) } };
          }
          search.reasons.push(`${plugin.manifest.name}: ${availability.reason}`);
        } catch (error) {
          search.reasons.push(`${plugin.manifest.name}: ${messageOf(error)}`);
          search.isLetDown = true;
        }
      }
    }
    return search;
  }

  /** The plugin without what conformance has disproved for this version of its display. */
  private narrow(plugin: DisplayPackage, version: string | null): DisplayPackage {
    const findings = findingsIn(storedReports(this.paths.stateRoot, plugin), version);
    const fatal = findings.find(({ core, outcome }) => core && outcome === 'fail');
    const { manifest } = plugin;
    if (fatal)
      throw new Error(
        `it failed the scenario ${fatal.name}; \`crewd conformance --display ${manifest.name}\` tries again`,
      );
    return { ...plugin, manifest: { ...manifest, capabilities: narrowDisplay(manifest.capabilities, findings) } };
  }

  private async openWith(
    plugin: DisplayPackage,
    { runId, attachSocket, preference, context }: PaneOrder,
  ): Promise<OpenedPane> {
    const { visible, placements } = plugin.manifest.capabilities;
    const placement = (visible && preference?.placement) || null;
    if (placement !== null && !placements.includes(placement)) throw new Error(`it has no ${placement} placement`);
    const run = this.records.runs.get(runId);
    // Straight to the keeper, so that the pane needs no daemon and lives through a restart.
    const argv = [...INSTALLATION.crewd, 'attach', runId, `--socket=${attachSocket}`, '--hold'];
    const request = {
      argv,
      cwd: run.workspacePath!,
      status: paneStatusOf(run, true),
      placement,
      env: context.callerEnv,
    };
    const display = await loadDisplay(plugin);
    return visible ? this.turns.take(() => display.open(request)) : display.open(request);
  }
}
