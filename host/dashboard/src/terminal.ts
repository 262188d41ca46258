// A worker's terminal. It is a file of its own, which the page loads when it first opens one.
import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';

export interface TerminalOptions {
  url: string;
  secret: string;
  /** Called with the reason when the connection ends. */
  onEnd(why: string): void;
  /** Called on Ctrl-], since the terminal takes Tab. */
  onLeave(): void;
}

/** Gives the function that closes it. */
export function openTerminal(element: HTMLElement, options: TerminalOptions): () => void {
  // A link that a worker draws could say one thing and lead to another.
  const terminal = new Terminal({ fontSize: 13, scrollback: 5_000, linkHandler: { activate: (): void => undefined } });
  const [fit, socket] = [new FitAddon(), new WebSocket(options.url, ['crew', options.secret])];
  const send = (data: string | Uint8Array<ArrayBuffer>): void =>
    socket.readyState === socket.OPEN ? socket.send(data) : undefined;
  const sendSize = (): void => send(`${terminal.cols} ${terminal.rows}`);
  const sizes = new ResizeObserver(() => fit.fit());
  const closed = new AbortController();
  const { signal } = closed;
  terminal.loadAddon(fit);
  terminal.open(element);
  fit.fit();
  sizes.observe(element);
  terminal.onResize(sendSize);
  terminal.onData((keys) => send(new TextEncoder().encode(keys)));
  terminal.onBinary((keys) => send(Uint8Array.from(keys, (key) => key.charCodeAt(0))));
  terminal.attachCustomKeyEventHandler(({ ctrlKey, key }) => !(ctrlKey && key === ']') || (options.onLeave(), false));
  socket.binaryType = 'arraybuffer';
  socket.addEventListener('open', sendSize, { signal });
  socket.addEventListener('message', ({ data }: MessageEvent<ArrayBuffer>) => terminal.write(new Uint8Array(data)), {
    signal,
  });
  socket.addEventListener('close', ({ reason }) => options.onEnd(reason || 'The connection was lost.'), { signal });
  terminal.focus();
  element.scrollIntoView({ block: 'center' });
  return () => {
    closed.abort();
    sizes.disconnect();
    socket.close();
    terminal.dispose();
  };
}
