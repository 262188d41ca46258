// What the page says of its own connection, of the daemons, and of the last action.
import type { VNode } from 'preact';
import type { Row } from './api.js';
import { Advice } from './parts.js';
import { secret } from './requests.js';
import { useStore } from './store.js';
import type { ConnectionState, Store } from './store.js';

interface Standing {
  label: string;
  tone: string;
  advice?: string;
}

const NEW_LINK = '`crewd dashboard`, or `/crew health` in omp,';
const bad = (label: string, advice: string): Standing => ({ label, tone: 'bad', advice });

/** Of a page that a daemon serves. It cannot know of a daemon on another port, so it speaks only of its own. */
const OF_DASHBOARD: Record<ConnectionState, Standing> = {
  connecting: { label: 'connecting', tone: 'quiet' },
  live: { label: 'live', tone: 'good' },
  silent: bad(
    'daemon not answering',
    'This may be out of date: the daemon is there, but says nothing. It may be suspended.',
  ),
  gone: bad(
    'daemon not running here',
    `This may be out of date: the daemon has stopped, or serves no dashboard on this port. ${NEW_LINK} says where it is.`,
  ),
  restarted: bad(
    'daemon restarted elsewhere',
    `This is out of date: the daemon has restarted, and left this port. ${NEW_LINK} prints a new link.`,
  ),
  expired: bad(
    'dashboard link expired',
    `This is out of date: the daemon has restarted. ${NEW_LINK} prints a new link.`,
  ),
};
const UI_GONE = bad(
  'crewd ui not running',
  'This is out of date: `crewd ui` has ended. Start it again, and open its new link. The workers go on.',
);
const OF_UI: Record<ConnectionState, Standing> = {
  ...OF_DASHBOARD,
  silent: bad('crewd ui not answering', 'This may be out of date: `crewd ui` says nothing. It may be suspended.'),
  gone: UI_GONE,
  restarted: UI_GONE,
  expired: bad('link expired', 'A link works once. Press Enter where `crewd ui` runs, and open the new link.'),
};

export function standingOf({ connection, canAct, repositories }: Store): Standing {
  // A dashboard's page cannot be loaded without its token, so one that was never let in is that of `crewd ui`.
  const isUi = canAct ?? (connection === 'expired' || secret() !== null);
  const frozen = repositories.filter(({ info }) => info.daemon === 'silent').map(({ name }) => name);
  if (connection !== 'live' || frozen.length === 0) return (isUi ? OF_UI : OF_DASHBOARD)[connection];
  return bad(
    'daemon not answering',
    `The daemon of ${frozen.join(' and ')} is there, but says nothing. It may be suspended.`,
  );
}

export function Warnings(): VNode {
  const store = useStore();
  const ofRepositories = store.repositories.flatMap(({ name, info, problem, runs }) => {
    if (problem !== undefined) return `The records of ${name} cannot be read: ${problem}`;
    const isShown = ({ runId }: Row): boolean =>
      location.hash.length > 1 && runId.startsWith(location.hash.slice(1, 9));
    const matters = [...runs.values()].some((row) => ['working', 'starting'].includes(row.status) || isShown(row));
    return info.daemon === 'stopped' && matters
      ? `The daemon of ${name} is not running, so its runs are shown as last journaled. Opening one, or any action, starts it.`
      : [];
  });
  return (
    <>
      {[standingOf(store).advice ?? [], ofRepositories].flat().map((text) => (
        <p key={text} role="alert" class="call">
          <Advice text={text} />
        </p>
      ))}
    </>
  );
}

export function LastNotice(): VNode | null {
  const store = useStore();
  if (!store.notice) return null;
  const { text, remedy, isRefusal } = store.notice;
  return (
    <div role="alert" class={`notice ${isRefusal ? 'bad' : 'open'}`}>
      <p class="text">
        <Advice text={text.charAt(0).toUpperCase() + text.slice(1)} />.
        {remedy && (
          <>
            {' '}
            <Advice text={remedy} />
          </>
        )}
      </p>
      <button onClick={() => store.tell(undefined)}>Close</button>
    </div>
  );
}
