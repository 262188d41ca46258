import { messageOf } from '@crewd/protocol';
import type { Params, Run, RuntimePaths } from '@crewd/protocol';
import type { OpenedPane } from '@crewd/protocol/plugin';
import { Semaphore } from '../../system/concurrency.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { INSTALLATION } from '../../system/installation.js';
import { Records } from '../journal/records.js';
import { Redactor } from '../journal/redactor.js';
import { displaysIn, loadDisplay } from '../plugins/plugin-loader.js';
import { RunEditors } from '../runs/run-editor.js';
import type { LaunchContext } from '../sessions/launch-planner.js';
import { narrow, requirePlacement } from './display-checks.js';
import type { DisplayPackage } from './display-checks.js';
import { PaneFollower, paneStatusOf } from './pane-follower.js';

export type DisplayPreference = Params<'run/submit'>['displayPreference'];

export interface PaneOptions {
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
  /** Whether to journal a downgrade if no pane opens: a pane was asked for, or an available display failed. */
  isDowngrade: boolean;
}

/** Chooses a display for a run and opens its pane. If every display fails, the run goes on with no pane. */
@service()
export class PaneOpener {
  /** Panes open one at a time, because where a pane fits depends on the one before. */
  private readonly slots = new Semaphore(1);

  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly records: Records,
    private readonly editors: RunEditors,
    private readonly redactor: Redactor,
    private readonly follower: PaneFollower,
  ) {}

  async open(options: PaneOptions): Promise<NonNullable<Run['pane']>> {
    const { runId, preference = {}, context } = options;
    const { backend: configured, closeOnExit } = context.settings.config.display;
    const asked = preference.ordered?.length ? preference.ordered : [configured];
    const displays = displaysIn(context.catalog);
    const search = await this.search(asked, displays, options);
    const hidden = displays.find(({ manifest }) => !manifest.capabilities.visible)!;
    const { plugin, pane } = search.found ?? { plugin: hidden, pane: await this.openWith(hidden, options) };
    const attached = { backend: plugin.manifest.name, placement: pane.placement, paneRef: pane.paneRef };

    await this.editors.commit(runId, (editor) => {
      if (!search.found && search.isDowngrade) {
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

  private async search(asked: string[], displays: DisplayPackage[], options: PaneOptions): Promise<Search> {
    const visible = displays.filter(({ manifest }) => manifest.capabilities.visible);
    const search: Search = { reasons: [], isDowngrade: options.preference?.placement !== undefined };
    for (const backend of asked) {
      const named = displays.find(({ manifest }) => manifest.name === backend);
      if (named && !visible.includes(named)) return { ...search, isDowngrade: search.reasons.length > 0 };
      if (process.env.CREW_FORCE_HIDDEN_DISPLAYS !== undefined) {
        return { reasons: ["CREW_FORCE_HIDDEN_DISPLAYS is set in the daemon's environment"], isDowngrade: true };
      }
      search.isDowngrade ||= backend !== 'auto';
      if (!named && backend !== 'auto') search.reasons.push(`${backend}: no such display is installed`);
      for (const plugin of backend === 'auto' ? visible : [named ?? []].flat()) {
        try {
          const availability = await (await loadDisplay(plugin)).probe({ env: options.context.callerEnv });
          if (availability.available) {
            const proven = narrow(this.paths.stateRoot, plugin, availability.version);
            return { ...search, found: { plugin: proven, pane: await this.openWith(proven, options) } };
          }
          search.reasons.push(`${plugin.manifest.name}: ${availability.reason}`);
        } catch (error) {
          search.reasons.push(`${plugin.manifest.name}: ${messageOf(error)}`);
          search.isDowngrade = true;
        }
      }
    }
    return search;
  }

  private async openWith(
    plugin: DisplayPackage,
    { runId, attachSocket, preference, context }: PaneOptions,
  ): Promise<OpenedPane> {
    const { visible } = plugin.manifest.capabilities;
    const placement = (visible && preference?.placement) || null;
    requirePlacement(plugin, placement);
    const run = this.records.runs.get(runId);
    // The pane attaches directly to the keeper, so that it needs no daemon and survives a restart. One on a remote
    // worker asks the daemon again whenever its link is lost.
    const { repository, stateRoot } = this.paths;
    const target =
      run.machine === undefined ? [`--socket=${attachSocket}`] : [`--repo=${repository}`, `--state-dir=${stateRoot}`];
    const argv = [...INSTALLATION.crewd, 'attach', runId, ...target, '--hold'];
    const request = {
      argv,
      cwd: run.workspacePath!,
      status: paneStatusOf(run, true),
      placement,
      env: context.callerEnv,
    };
    const display = await loadDisplay(plugin);
    return visible ? this.slots.run(() => display.open(request)) : display.open(request);
  }
}
