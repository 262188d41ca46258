import { render } from 'preact';
import type { VNode } from 'preact';
import { Overview } from './overview.js';
import { RunView } from './run-view.js';
import { Store } from './store.js';
import type { ConnectionState } from './store.js';

/** How often the page is redrawn to advance the ages and the timeline. */
const CLOCK_MS = 1_000;
const NEW_LINK = '`crewd dashboard`, or `/crew health` in omp,';
const CONNECTION_STATES: Record<ConnectionState, { label: string; tone: string; advice?: string }> = {
  connecting: { label: 'connecting', tone: 'quiet' },
  live: { label: 'live', tone: 'good' },
  gone: {
    label: 'daemon not running',
    tone: 'bad',
    advice: `This may be out of date: the daemon has stopped, or serves no dashboard here. ${NEW_LINK} says where it is.`,
  },
  expired: {
    label: 'dashboard link expired',
    tone: 'bad',
    advice: `This is out of date: the daemon has restarted. ${NEW_LINK} prints a new link.`,
  },
};

const store = new Store(draw);

function Content({ runId }: { runId: string }): VNode {
  if (runId === '') return <Overview store={store} />;
  const row = store.board.rows.get(runId);
  return (
    <>
      <nav>
        <a href="#">← All runs</a>
      </nav>
      {row ? (
        <RunView key={runId} row={row} marks={store.marks} />
      ) : (
        <p>There is no such run. It may have been cleaned away.</p>
      )}
    </>
  );
}

function draw(): void {
  const { label, tone, advice } = CONNECTION_STATES[store.connection];
  const attentionCount = [...store.board.rows.values()].filter(({ attention }) => attention).length;
  const name = store.repository?.split('/').at(-1);
  document.title = `${attentionCount > 0 ? `(${attentionCount}) ` : ''}${name ? `${name} · ` : ''}Crew`;
  render(
    <>
      <header>
        <img src="/icon.svg" alt="" />
        <h1>Crew</h1>
        <span class="repository muted" title={store.repository}>
          {name}
        </span>
        <span role="status" class={`state ${tone}`} title={advice}>
          {label}
        </span>
      </header>
      <main tabIndex={-1}>
        {advice && (
          <p role="alert" class="call">
            {advice.split('`').map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
          </p>
        )}
        {store.repository !== undefined && <Content runId={location.hash.slice(1)} />}
      </main>
    </>,
    document.body,
  );
}

addEventListener('hashchange', () => {
  draw();
  // Moves the focus to the new view, because the link that had it is gone.
  document.querySelector('main')!.focus({ preventScroll: true });
  scrollTo(0, 0);
});
setInterval(draw, CLOCK_MS);
draw();
void store.follow();
