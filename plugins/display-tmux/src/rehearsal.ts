import { join } from 'node:path';
import type { DisplayContext, OpenedPane, Rehearsal } from '@crewd/protocol/plugin';
import { callersServer, serverOf, tmux } from './tmux.js';

/** A server of its own, which reads none of the user's configuration. */
export const rehearsal: Rehearsal = {
  async start(directory: string, { env }: DisplayContext): Promise<DisplayContext> {
    const server = callersServer({ ...env, TMUX: `${join(directory, 'tmux')},0,0`, TMUX_PANE: '%0' });
    const session = ['-f', '/dev/null', 'new-session', '-d', '-x', '200', '-y', '50', '-c', directory];
    const [pid, pane] = (await tmux(server, [...session, '-P', '-F', '#{pid} #{pane_id}', '/bin/sh'])).split(' ');
    return { env: { ...env, TMUX: `${server.socket},${pid},0`, TMUX_PANE: pane! } };
  },

  async stop({ env }: DisplayContext): Promise<void> {
    await tmux(callersServer(env), ['kill-server']);
  },

  titleOf: (pane: OpenedPane): Promise<string> =>
    tmux(serverOf(pane), ['display-message', '-p', '-t', pane.paneRef!, '#{pane_title}']),
};
