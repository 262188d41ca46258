import type { HostApi, Screen, ScreenLayout, ScreenReading } from '@crewd/protocol/plugin';

const LAYOUT: ScreenLayout = {
  marker: /^❯\s/,
  border: /^─{3}/,
  scrolled: /^─+ ↑ \d+ more/,
  dialogs: [
    [/trust this folder/i, 'the folder trust dialog'],
    [/Choose the text style|Security notes:/, 'its first-run set-up'],
    [/Select login method/, 'the sign-in dialog'],
    [/Detected a custom API key/, 'a dialog about the API key in its environment'],
    [/new MCP servers? found/i, "a dialog about the project's MCP servers"],
    [/Bypass Permissions mode/, 'the warning about bypassing permissions'],
    [/Do you want to |Would you like to proceed/, 'a permission dialog'],
    [/Enter to (select|confirm)/i, 'a question'],
  ],
};

export function readScreen(host: HostApi, screen: Screen): ScreenReading {
  const reading = host.readComposer(screen, LAYOUT);
  const aroundComposer = screen.rows.slice(Math.max(screen.cursor.row - 2, 0)).join('\n');
  if (reading.shows !== 'composer' || !/Not logged in · /.test(aroundComposer)) return reading;
  return { shows: 'dialog', detail: 'that it is signed out; type /login there, or run `claude auth login`' };
}
