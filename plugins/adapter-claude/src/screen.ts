import type { HostApi, Screen, ScreenLayout, ScreenReading } from '@crewd/protocol/plugin';
import type { State } from './state.js';

const LAYOUT: ScreenLayout = {
  marker: /^❯\s/,
  border: /^─{3}/,
  scrolled: /^─+ ↑ \d+ more/,
  draftRow: /^([❯ ]\s|❯?$)/,
  placeholder: /^Try ".*"$/,
  dialogs: [
    [/trust this folder/i, 'the folder trust dialog'],
    [/Choose the text style|Security notes:/, 'its first-run set-up'],
    [/Select login method/, 'the sign-in dialog'],
    [/Detected a custom API key/, 'a dialog about the API key in its environment'],
    [/new MCP servers? found/i, "a dialog about the project's MCP servers"],
    [/Bypass Permissions mode/, 'the warning about bypassing permissions'],
    [/Stop and wait for limit to reset|Upgrade your plan/, 'the choices at a usage limit'],
    [/Do you want to |Would you like to proceed/, 'a permission dialog'],
    [/Make auto mode your default/, 'an offer to change the default permission mode'],
    [/Enter to (select|confirm)/i, 'a question'],
  ],
};

/** The hooks module knows whether a dialog is open, however it is drawn. The screen then only names it. */
function withChannel(reading: ScreenReading, waitingFor: string | null | undefined): ScreenReading {
  if (!waitingFor) return { shows: 'composer' };
  if (reading.shows === 'dialog') return reading;
  return { shows: 'dialog', detail: waitingFor === 'permission prompt' ? 'a permission dialog' : 'a dialog' };
}

export function readScreen(host: HostApi, screen: Screen, { delivery, needsTyping, waitingFor }: State): ScreenReading {
  const drawn = host.readComposer(screen, LAYOUT);
  const reading = delivery?.via === 'channel' && (!needsTyping || waitingFor) ? withChannel(drawn, waitingFor) : drawn;
  const aroundComposer = screen.rows.slice(Math.max(screen.cursor.row - 2, 0)).join('\n');
  if (reading.shows !== 'composer' || !/Not logged in · /.test(aroundComposer)) return reading;
  return { shows: 'dialog', detail: 'that it is signed out; type /login there, or run `claude auth login`' };
}
