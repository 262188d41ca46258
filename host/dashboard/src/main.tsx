import { render } from 'preact';
import type { VNode } from 'preact';
import { CompareView } from './compare-view.js';
import { recall, remember } from './hooks.js';
import { Overview } from './overview.js';
import { RunLink } from './parts.js';
import { PlanView } from './plan-view.js';
import { takeKey } from './requests.js';
import { RunView } from './run-view.js';
import { LastNotice, standingOf, Warnings } from './status.js';
import { Store, StoreContext } from './store.js';

/** How often the page is redrawn to advance the ages and the timeline. */
const CLOCK_MS = 1_000;

/** Where the person was in the overview: the selector of what had the focus, and how far it was scrolled. */
interface Position {
  selector?: string;
  top: number;
}

const store = new Store(draw);
let isRestored = false;

/** Finds a run as the commands do: by its name, or by the start of its id. */
function RunRoute({ given, hasTerminal }: { given: string; hasTerminal: boolean }): VNode {
  const { rows } = store;
  const named = store.repositories.flatMap(
    (repository) =>
      rows
        .filter((each) => each.repository === repository && each.row.name === given)
        .toSorted((a, b) => b.row.createdAt.localeCompare(a.row.createdAt))[0] ?? [],
  );
  const found = named.length > 0 ? named : rows.filter(({ row }) => row.runId.startsWith(given.toLowerCase()));
  if (found.length === 1) return <RunView key={found[0]!.row.runId} {...found[0]!} hasTerminal={hasTerminal} />;
  if (found.length === 0) return <p>There is no such run. It may have been cleaned away.</p>;
  return (
    <p class="line">
      That fits several runs:{' '}
      {found.map(({ row }) => (
        <RunLink key={row.runId} runId={row.runId} />
      ))}
    </p>
  );
}

function Content(): VNode {
  const [first = '', second, third] = location.hash.slice(1).split('/');
  if (first === '' || first.startsWith('key=')) return <Overview />;
  const repository = third ? store.repositories.find(({ info }) => info.id === second) : undefined;
  const key = location.hash;
  return (
    <>
      <nav>
        <a href="#">← All runs</a>
      </nav>
      {repository && first === 'plan' && <PlanView key={key} repository={repository} name={third!} />}
      {repository && first === 'compare' && <CompareView key={key} repository={repository} taskId={third!} />}
      {!repository && <RunRoute given={first} hasTerminal={second === 'terminal'} />}
    </>
  );
}

function draw(): void {
  const { repositories, canAct } = store;
  const { label, tone, advice } = standingOf(store);
  const owed = repositories.reduce((sum, { inbox }) => sum + inbox.length, 0);
  const name = repositories.length > 1 ? `${repositories.length} repositories` : repositories[0]?.name;
  const isLoaded = canAct !== undefined && (repositories.length === 0 || repositories.some((each) => each.isLoaded));
  document.title = `${owed > 0 ? `(${owed}) ` : ''}${name ? `${name} · ` : ''}Crew`;
  render(
    <StoreContext.Provider value={store}>
      <header>
        <img src="/icon.svg" alt="" />
        <h1>Crew</h1>
        <span class="repository muted" title={repositories.map(({ info }) => info.path).join('\n')}>
          {name}
        </span>
        <span role="status" class={`state ${tone}`} title={advice}>
          {label}
        </span>
      </header>
      <main tabIndex={-1}>
        <Warnings />
        {isLoaded && <Content />}
      </main>
      <LastNotice />
    </StoreContext.Provider>,
    document.body,
  );
  if (!isRestored && canAct !== undefined && repositories.every((each) => each.isLoaded)) restorePosition();
}

function notePosition(): void {
  if (location.hash.length > 1 || !isRestored) return;
  const focused = document.activeElement!;
  const part = focused.closest('[aria-label]')?.getAttribute('aria-label');
  const link =
    focused instanceof HTMLAnchorElement &&
    part &&
    `[aria-label="${CSS.escape(part)}"] a[href="${CSS.escape(focused.hash)}"]`;
  remember('position', {
    selector: focused.id ? `#${focused.id}` : link || undefined,
    top: scrollY,
  } satisfies Position);
}

/** Returns to where the person was in the overview. Any other view begins at its top. */
function restorePosition(): void {
  const { selector, top } =
    location.hash.length > 1 ? { top: 0, selector: undefined } : recall<Position>('position', { top: 0 });
  const focused = selector === undefined ? null : document.querySelector<HTMLElement>(selector);
  (focused ?? (isRestored ? document.querySelector('main') : null))?.focus({ preventScroll: true });
  scrollTo(0, top);
  isRestored = true;
}

// The dashboard's link came from another site, so its token is still in the address.
if (location.search !== '') location.replace(`/${location.hash}`);
history.scrollRestoration = 'manual';
for (const name of ['focusin', 'click', 'scrollend', 'pagehide']) addEventListener(name, notePosition);
addEventListener('hashchange', () => {
  if (location.hash.startsWith('#key=')) return location.reload();
  draw();
  return restorePosition();
});
setInterval(draw, CLOCK_MS);
draw();
await takeKey();
await store.follow();
