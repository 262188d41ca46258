import type {
  Availability,
  Display,
  DisplayContext,
  DisplayPlugin,
  OpenedPane,
  PaneRequest,
  PaneStatus,
} from '@crewd/protocol/plugin';
import { call, HerdrError } from './api.js';
import { chooseSpot } from './spot.js';
import type { Spot } from './spot.js';

/** Herdr 0.8.2, whose API this was written against. A later one is tried. */
const MIN_PROTOCOL = 20;
/** Not the vendor's name: Herdr drops a report about a known agent that it has not itself seen in the pane. */
const REPORTER = { source: 'custom:crew', agent: 'crew' };
const SERVER_IS_GONE = ['ENOENT', 'ECONNREFUSED'];

let lastSequence: number = 0;

/** Herdr drops a report whose number is not above the last. Taken from the clock, it rises across daemon restarts. */
function nextSequence(): number {
  return (lastSequence = Math.max(lastSequence + 1, Date.now() * 1000));
}

async function probe({ env }: DisplayContext): Promise<Availability> {
  if (env.HERDR_ENV !== '1' || !env.HERDR_SOCKET_PATH)
    return { available: false, reason: 'the caller is not inside Herdr' };
  try {
    const { version, protocol } = await call(env.HERDR_SOCKET_PATH, 'ping', {});
    if (protocol >= MIN_PROTOCOL) return { available: true, active: true, version };
    return {
      available: false,
      reason: `Herdr ${version} speaks protocol ${protocol}, and Crew needs ${MIN_PROTOCOL} or later`,
    };
  } catch (error) {
    return { available: false, reason: (error as Error).message };
  }
}

function destinationOf({ placement, target }: Spot, label: string): object {
  if (placement === 'workspace') return { type: 'new_workspace', label };
  if (!target) throw new Error('the caller has no pane to split');
  const split = placement === 'splitRight' ? 'right' : 'down';
  return { type: 'tab', tab_id: target.tab_id, target_pane_id: target.pane_id, split };
}

/** Only a new tab can be given a command with no shell between, so every pane starts as one and is then moved. */
async function open({ env, argv, cwd, status, placement: asked }: PaneRequest): Promise<OpenedPane> {
  const socket = env.HERDR_SOCKET_PATH!;
  // The caller's pane may have been moved since its variables were set. A popup has none.
  const current = env.HERDR_PANE_ID
    ? await call(socket, 'pane.current', { caller_pane_id: env.HERDR_PANE_ID })
    : undefined;
  const spot = asked ? { placement: asked, target: current?.pane } : await chooseSpot(socket, current?.pane);
  const label = `${status.adapter} ${status.runId.slice(0, 8)}`;
  // Never with a tab_id: that would replace the tab, and end its processes.
  const { layout } = await call(socket, 'layout.apply', {
    workspace_id: current?.pane.workspace_id ?? env.HERDR_WORKSPACE_ID,
    tab_label: label,
    focus: false,
    root: { type: 'pane', label: status.title, cwd, command: argv },
  });
  let { pane } = await call(socket, 'pane.get', { pane_id: layout.root.pane_id });
  let { placement } = spot;
  try {
    if (placement !== 'tab') {
      const destination = destinationOf(spot, label);
      const { move_result: moved } = await call(socket, 'pane.move', {
        pane_id: pane.pane_id,
        focus: false,
        destination,
      });
      if (!moved.changed) throw new Error(`Herdr did not move the pane (${moved.reason})`);
      ({ pane } = moved);
    }
  } catch (error) {
    placement = 'tab';
    if (asked) await call(socket, 'pane.close', { pane_id: pane.pane_id }).then(() => Promise.reject(error));
  }
  const opened = { paneRef: pane.pane_id, placement, handle: { socket, terminal: pane.terminal_id } };
  // Its tokens mark it as a worker's before the next pane is placed. The pane is open even if that fails.
  await showStatus(opened, status).catch(() => undefined);
  return opened;
}

/** The pane's id now: moving it to another workspace gives it a new one. Its terminal proves that it is ours. */
async function locate({ paneRef, handle }: OpenedPane): Promise<string | undefined> {
  try {
    const { pane } = await call(handle!.socket!, 'pane.current', { caller_pane_id: paneRef });
    return pane.terminal_id === handle!.terminal ? pane.pane_id : undefined;
  } catch (error) {
    const { code = '' } = error as { code?: string };
    if (error instanceof HerdrError ? code === 'pane_not_found' : SERVER_IS_GONE.includes(code)) return undefined;
    throw error;
  }
}

async function close(pane: OpenedPane): Promise<void> {
  const id = await locate(pane);
  if (id !== undefined) await call(pane.handle!.socket!, 'pane.close', { pane_id: id });
}

function agentStateOf({ state, attention }: PaneStatus): string {
  if (attention !== null) return 'blocked';
  return state === 'starting' || state === 'working' ? 'working' : 'idle';
}

async function showStatus(pane: OpenedPane, status: PaneStatus): Promise<void> {
  const { runId, adapter, state, attention, title, isLive } = status;
  const [socket, id] = [pane.handle!.socket!, await locate(pane)];
  if (id === undefined) return;
  await call(socket, 'pane.rename', { pane_id: id, label: title });
  const report = { pane_id: id, ...REPORTER, seq: nextSequence() };
  if (isLive) await call(socket, 'pane.report_agent', { ...report, state: agentStateOf(status) });
  else await call(socket, 'pane.release_agent', report);

  // Tokens are a patch, in which null clears. Those of other sources are left alone.
  const ours = { crew_run: runId.slice(0, 8), crew_adapter: adapter, crew_state: state, crew_attention: attention };
  const tokens = Object.fromEntries(Object.entries(ours).map(([name, value]) => [name, isLive ? value : null]));
  const naming = isLive ? { title, display_agent: adapter } : { clear_title: true, clear_display_agent: true };
  await call(socket, 'pane.report_metadata', {
    pane_id: id,
    source: REPORTER.source,
    seq: nextSequence(),
    tokens,
    ...naming,
  });
}

async function notify({ handle }: OpenedPane, { title }: PaneStatus): Promise<void> {
  await call(handle!.socket!, 'notification.show', { title: 'A Crew run needs you', body: title, sound: 'request' });
}

const plugin: DisplayPlugin = (): Display => ({
  probe,
  open,
  close,
  isOpen: async (pane) => (await locate(pane)) !== undefined,
  showStatus,
  notify,
});

export default plugin;
