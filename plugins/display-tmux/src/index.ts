import type {
  Availability,
  Display,
  DisplayContext,
  DisplayPlugin,
  OpenedPane,
  PaneRequest,
  PaneStatus,
  Placement,
} from '@crewd/protocol/plugin';
import { rehearsal } from './rehearsal.js';
import { callersServer, serverOf, tmux, unformatted, Unresponsive } from './tmux.js';
import type { Server } from './tmux.js';

/** A pane option that marks a pane as a run's. Pane ids alone are not enough: a new server starts them again. */
const MARK = '@crew_run';
/** The least that is worth watching a worker in. */
const MIN_COLUMNS = 40;
const MIN_ROWS = 20;

interface Pane {
  id: string;
  session: string;
  columns: number;
  rows: number;
  /** Whether its window shows one pane only. A split would undo that. */
  isZoomed: boolean;
  isWorker: boolean;
}

/** The caller's pane, and all the panes of its window. */
async function surroundings(server: Server, callerId: string): Promise<{ caller: Pane; panes: Pane[] }> {
  const format = `#{pane_id} #{session_id} #{pane_width} #{pane_height} #{window_zoomed_flag} #{${MARK}}`;
  const panes = (await tmux(server, ['list-panes', '-t', callerId, '-F', format])).split('\n').map((line) => {
    const [id = '', session = '', columns, rows, zoomed, mark] = line.split(' ');
    return {
      id,
      session,
      columns: Number(columns),
      rows: Number(rows),
      isZoomed: zoomed === '1',
      isWorker: Boolean(mark),
    };
  });
  const caller = panes.find(({ id }) => id === callerId);
  if (!caller) throw new Error(`the caller's pane ${callerId} is gone`);
  return { caller, panes };
}

/** Workers stack up in one column beside the caller, and get windows of their own when that is full. */
function chooseSpot(caller: Pane, panes: Pane[]): { placement: Placement; target: Pane } {
  if (caller.isZoomed) return { placement: 'window', target: caller };
  const [tallest] = panes.filter(({ isWorker }) => isWorker).toSorted((a, b) => b.rows - a.rows);
  if (tallest) return { placement: tallest.rows > 2 * MIN_ROWS ? 'splitDown' : 'window', target: tallest };
  return {
    placement: caller.columns > 2 * MIN_COLUMNS && caller.rows >= MIN_ROWS ? 'splitRight' : 'window',
    target: caller,
  };
}

function isSplit(placement: Placement | null): boolean {
  return placement === 'splitRight' || placement === 'splitDown';
}

async function probe({ env }: DisplayContext): Promise<Availability> {
  try {
    const server = callersServer(env);
    const { columns, rows } = (await surroundings(server, env.TMUX_PANE!)).caller;
    const version = await tmux(server, ['display-message', '-p', '#{version}']);
    return { available: true, active: true, version, dimensions: { columns, rows } };
  } catch (error) {
    if (error instanceof Unresponsive) throw error;
    return { available: false, reason: (error as Error).message };
  }
}

async function open({ env, argv, cwd, status, placement: asked }: PaneRequest): Promise<OpenedPane> {
  const server = callersServer(env);
  const { caller, panes } = await surroundings(server, env.TMUX_PANE!);
  const { placement, target } = asked ? { placement: asked, target: caller } : chooseSpot(caller, panes);
  const create = isSplit(placement)
    ? ['split-window', placement === 'splitRight' ? '-h' : '-v', '-t', target.id]
    : ['new-window', '-t', `${caller.session}:`];
  // -d leaves the focus alone. Given several words, tmux runs them with no shell.
  const paneRef = await tmux(server, [
    ...create,
    '-d',
    '-P',
    '-F',
    '#{pane_id}',
    '-c',
    unformatted(cwd),
    '--',
    ...argv,
  ]);
  await tmux(server, ['set-option', '-p', '-t', paneRef, MARK, status.runId]);
  const pane = { paneRef, placement, handle: { ...server, runId: status.runId } };
  await showStatus(pane, status);
  return pane;
}

/** `dead`: its program has ended, and `remain-on-exit` keeps it on the screen. */
async function stateOf(pane: OpenedPane): Promise<'live' | 'dead' | 'gone'> {
  const listing = await tmux(serverOf(pane), ['list-panes', '-a', '-F', `#{pane_id} #{${MARK}} #{pane_dead}`]).catch(
    (error: unknown) => (error instanceof Unresponsive ? Promise.reject(error) : ''),
  );
  const line = listing.split('\n').find((each) => each.startsWith(`${pane.paneRef} ${pane.handle!.runId} `));
  return line === undefined ? 'gone' : line.endsWith('0') ? 'live' : 'dead';
}

async function isOpen(pane: OpenedPane): Promise<boolean> {
  return (await stateOf(pane)) === 'live';
}

async function close(pane: OpenedPane): Promise<void> {
  if ((await stateOf(pane)) !== 'gone') await tmux(serverOf(pane), ['kill-pane', '-t', pane.paneRef!]);
}

async function showStatus(pane: OpenedPane, { title }: PaneStatus): Promise<void> {
  const target = ['-t', pane.paneRef!];
  const commands = [['select-pane', ...target, '-T', unformatted(title)]];
  if (!isSplit(pane.placement)) commands.push(['rename-window', ...target, '--', unformatted(title)]);
  await tmux(serverOf(pane), ...commands);
}

const plugin: DisplayPlugin = (): Display => ({ probe, open, isOpen, close, showStatus, rehearsal });

export default plugin;
