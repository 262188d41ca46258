import type { HostApi, Screen, ScreenLayout, ScreenReading } from '@crewd/protocol/plugin';
import type { State } from './state.js';

/** In a terminal with true colour the composer is a shaded box with a `┃` at its left. In others it lies between two rules. */
const BORDER = /^(─{8}|╻▄{8}|╹▀{8})/;
const LAYOUT: ScreenLayout = {
  marker: /^[┃❯]\s/,
  border: BORDER,
  dialogs: [
    [/Confirm folder trust/, 'the folder trust dialog'],
    [/Set up terminal for multi-line input/, 'an offer to set up the terminal'],
    [/Session in use/, 'that its session is open elsewhere'],
    [/rate limited on the current model/, 'that it is rate limited, and offers to switch to its auto model'],
    [/^([│❯ ]|Current selection:)+1\. *Yes/m, 'a permission dialog'],
    [/^│.*(to navigate|enter to (select|confirm))|^↑\/↓ to navigate|enter accept · /im, 'a question'],
  ],
};

/** The rows at the foot of the screen in which the sessions sidebar's edge is looked for. */
const FOOT_ROWS = 4;

/** The screen without the sessions sidebar, which a person opens with the left arrow. */
export function mainPane(screen: Screen): Screen {
  const { rows, brightRows, cursor } = screen;
  const width = (rows.at(-1) ?? '').indexOf('│') + 1;
  if (width < 2 || !rows.slice(-FOOT_ROWS).every((row) => row[width - 1] === '│')) return screen;
  const crop = (row: string, index: number): string => row.slice(rows[index]!.indexOf('│') + 1);
  // A hidden cursor means that keys go to the sidebar, so it is then put outside the composer.
  const column = cursor.visible ? cursor.column - width : 0;
  return { ...screen, rows: rows.map(crop), brightRows: brightRows.map(crop), cursor: { ...cursor, column } };
}

export function showsComposer(host: HostApi, screen: Screen): boolean {
  return ['composer', 'draft'].includes(host.readComposer(mainPane(screen), LAYOUT).shows);
}

function footerOf({ rows, cursor }: Screen): string {
  return rows[rows.findIndex((row, index) => index > cursor.row && BORDER.test(row)) + 1] ?? '';
}

/**
 * A prompt taken before the plugins have loaded would run without their hooks. After ten seconds the footer names what
 * is still missing, and Copilot itself holds a prompt back for an MCP server. That footer hides the permission mode,
 * so a paste waits for it to go if the mode has to be checked.
 */
function isLoading(footer: string, state: State): boolean {
  const isStarting = /(^\W*|· \W*)(Loading|Resuming session|Applying managed)/.test(footer);
  if (state.mustAsk && state.channel === 'off' && !state.isBusy) return isStarting;
  return isStarting && !/still waiting on (?!.*(plugins|hooks)).*\bmcp/.test(footer);
}

/** What only a person can mend, although the composer is there. */
function obstacleOn({ rows }: Screen, footer: string, state: State): string | undefined {
  if (state.hasLostSession && state.channel === 'off')
    return 'a new session, which Crew cannot follow with its hooks turned off (allowManagedHooksOnly); type /resume there';
  const text = state.hasHadPrompt ? '' : rows.join('\n');
  if (/Please use \/login to sign in/.test(text) && !/(Signed|Logged) in/.test(text))
    return 'that it is signed out; type /login there, or run `copilot login`';
  // An organisation can set this default where Crew cannot read it, and each new session starts with it again.
  const isChecked = state.mustAsk && !state.isBusy && state.channel !== 'awaited';
  const mode = isChecked && /Allow All|Assisted Permissions/.exec(footer)?.[0];
  return mode
    ? `that it would act unasked (permissions.defaultMode: ${mode}); type /permissions manual there`
    : undefined;
}

export function readScreen(host: HostApi, wholeScreen: Screen, state: State): ScreenReading {
  const screen = mainPane(wholeScreen);
  const reading = host.readComposer(screen, LAYOUT);
  // A draft is nothing to the channel, and must not keep the worker from becoming ready.
  const isFree = reading.shows === 'composer' || (reading.shows === 'draft' && state.channel !== 'off');
  if (!isFree) return reading;
  const footer = footerOf(screen);
  // A prompt taken while Copilot winds a turn down can be dropped with that turn. It reports the interrupt before then.
  const isWindingDown = state.wasAborted && /(^\W*|· \W*)(Cancelling|Working)/.test(footer);
  if (isWindingDown || isLoading(footer, state)) return { shows: 'other' };
  const detail = obstacleOn(screen, footer, state);
  if (detail) return { shows: 'dialog', detail };
  // After a person's `!`, the shaded box looks empty, but would run a prompt as a shell command.
  return { shows: /(^\W*|· )Shell\b/.test(footer) ? 'draft' : 'composer' };
}
