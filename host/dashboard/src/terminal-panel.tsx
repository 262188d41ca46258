import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { linkToRun } from './links.js';
import { Panel } from './parts.js';
import { secret } from './requests.js';
import type { Found } from './store.js';
import type * as TerminalFile from './terminal.js';

export function TerminalPanel({ repository, row: { runId } }: Found): VNode {
  const [screen, close] = [useRef<HTMLDivElement>(null), useRef<HTMLAnchorElement>(null)];
  const [ending, setEnding] = useState<string>();
  const [attempt, setAttempt] = useState(0);
  useEffect(() => {
    const url = `ws://${location.host}${repository.url(`runs/${runId}/terminal`)}`;
    const options = { url, secret: secret()!, onEnd: setEnding, onLeave: (): void => close.current!.focus() };
    setEnding(undefined);
    const opened = (import(`${location.origin}/terminal.js`) as Promise<typeof TerminalFile>).then(
      ({ openTerminal }) => screen.current && openTerminal(screen.current, options),
      () => setEnding('The terminal could not be loaded.'),
    );
    return () => void opened.then((end) => end?.());
  }, [runId, attempt]);
  return (
    <Panel title="Terminal">
      <a class="button corner" ref={close} href={linkToRun(runId)}>
        Close
      </a>
      <div class="screen" ref={screen} />
      <p class="line muted">
        {ending ?? 'What you type goes to the worker. Ctrl-] leaves.'}
        {ending && <button onClick={() => setAttempt(attempt + 1)}>Connect again</button>}
      </p>
    </Panel>
  );
}
