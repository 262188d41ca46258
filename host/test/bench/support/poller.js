import { setTimeout as sleep } from 'node:timers/promises';
import { now } from './figures.js';

export const POLL_MS = 300;
const PATIENCE_MS = 30_000;

/**
 * Captures a pane until two screens in a row are the same and `counts` accepts that screen. Gives the screen and the
 * time, or undefined if there never is one.
 */
export async function pollUntilStable(pane, counts) {
  let last;
  for (const deadline = now() + PATIENCE_MS; now() < deadline;) {
    await sleep(POLL_MS);
    const screen = await pane.capture();
    if (screen === last && counts(screen)) return { screen, at: now() };
    last = screen;
  }
  return undefined;
}

/** For the rows that time the poller: it is not marked down there for a screen that is stable too early. */
export async function pollForAnswer(pane, answer) {
  const stable = await pollUntilStable(pane, (screen) => screen.includes(answer));
  if (!stable) throw new Error(`the screen never came to rest on "${answer}":\n${await pane.screen()}`);
  return stable.at;
}
