import { randomUUID } from 'node:crypto';
import { CrewError, messageOf } from '@crewd/protocol';
import { callerEnv } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { readLocalPlugins } from '../../core/commands/local-plugins.js';
import { narrow, requirePlacement } from '../../core/panes/display-checks.js';
import { displaysIn, loadDisplay } from '../../core/plugins/plugin-loader.js';
import { DaemonLinks } from '../../features/dashboard/index.js';
import { INSTALLATION } from '../../system/installation.js';
import { Watcher } from './watcher.js';

const ENDING_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'];

/** Opens the table in a pane of the first display that can show one from here. */
async function openPane(invocation: Invocation): Promise<void> {
  const { paths, displayPreference } = invocation;
  const { settings, catalog } = readLocalPlugins(paths);
  const [asked = settings.config.display.backend] = displayPreference!.ordered!;
  const scope = invocation.has('--all') ? '--all' : `--repo=${paths.repository}`;
  const argv = [...INSTALLATION.crewd, 'runs', '--watch', scope, `--state-dir=${paths.stateRoot}`];
  // A display marks its pane with a run's id.
  const status = {
    runId: randomUUID(),
    adapter: 'crewd',
    state: 'working',
    attention: null,
    title: 'Crew',
    isLive: true,
  } as const;
  const request = {
    argv,
    cwd: process.cwd(),
    env: callerEnv(),
    status,
    placement: displayPreference!.placement ?? null,
  };
  const visible = displaysIn(catalog).filter(({ manifest }) => manifest.capabilities.visible);
  const named = visible.filter(({ manifest }) => manifest.name === asked);
  const reasons = named.length === 0 && invocation.has('--display') ? [`there is no visible display "${asked}"`] : [];
  for (const plugin of named.length + reasons.length > 0 ? named : visible) {
    const { name: backend } = plugin.manifest;
    try {
      const display = await loadDisplay(plugin);
      const availability = await display.probe(request);
      if (!availability.available) throw new Error(availability.reason);
      requirePlacement(narrow(paths.stateRoot, plugin, availability.version), request.placement);
      const { paneRef, placement } = await display.open(request);
      return invocation.report({ backend, placement, paneRef }, `${backend} pane ${paneRef}`);
    } catch (error) {
      reasons.push(`${backend}: ${messageOf(error)}`);
    }
  }
  const remedy = '`crewd runs --watch` shows the table in this terminal.';
  throw new CrewError(`no display can open a pane from here (${reasons.join('; ')})`, remedy, { code: 'no_display' });
}

/** `crewd runs --watch`. */
export async function watchRuns(invocation: Invocation): Promise<void> {
  const { coversAll, stateRoot } = invocation;
  if (invocation.has('--pane')) return openPane(invocation);
  if (!process.stdout.isTTY || invocation.has('--json'))
    throw invocation.misuse('--watch needs a terminal and gives no JSON; `crewd monitor` follows runs line by line');
  const links = new DaemonLinks(
    await invocation.host.features(),
    coversAll ? { named: [], stateRoot } : { named: [invocation.paths] },
  );
  await links.start();
  // Only this first call may start a daemon, because watching must not undo a `crewd stop`.
  if (!coversAll && links.all[0]!.info.daemon === 'stopped')
    await links.all[0]!.caller(true)('task/list', { limit: 1 }).catch(
      (error: unknown) => (links.close(), Promise.reject(error as Error)),
    );
  for (const signal of ENDING_SIGNALS) process.once(signal, () => process.exit(0));
  process.stdout.once('error', () => process.exit());
  return new Watcher(links).start();
}
