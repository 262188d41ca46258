import { execFile } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, isAbsolute, join } from 'node:path';
import type { OpenedPane } from '@crewd/protocol/plugin';

const TIMEOUT_MS = 5_000;
/** The timeout is counted in ticks, so that a sleep of the machine uses up only one. */
const TICK_MS = 250;

/** The server is there but slow, which says nothing about its panes. */
export class Unresponsive extends Error {}

/** One tmux server, and the program to reach it with. */
export interface Server {
  program: string;
  socket: string;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The server that the caller is inside. Never the default one, which may be somebody's other work. */
export function callersServer(env: Record<string, string>): Server {
  // The variable is "socket,pid,session", and the socket's path may itself hold commas.
  const socket = /^(.+),\d+,-?\d+$/s.exec(env.TMUX ?? '')?.[1];
  if (!socket || !env.TMUX_PANE) throw new Error('the caller is not inside tmux');
  const candidates = (env.PATH ?? '').split(delimiter).map((directory) => join(directory, 'tmux'));
  const program = candidates.find((path) => isAbsolute(path) && isExecutable(path));
  if (program === undefined) throw new Error('tmux is not on PATH');
  return { program, socket };
}

export function serverOf({ handle }: OpenedPane): Server {
  return { program: handle!.program!, socket: handle!.socket! };
}

/** For an argument that tmux expands as a format, where `#(…)` would run a command. It leaves `#[`, and `##[`, as they are. */
export function unformatted(text: string): string {
  return text.replace(/#(?!#*\[)/g, '##');
}

/** Runs tmux commands in one call, and resolves with what they print. */
export function tmux({ program, socket }: Server, ...commands: string[][]): Promise<string> {
  // tmux reads an argument's final ";" as the end of a command.
  const words = commands.flatMap((command) => [';', ...command.map((word) => word.replace(/;$/, '\\;'))]).slice(1);
  return new Promise((resolve, reject) => {
    // With no locale and no -u, it prints "_" for whatever is not ASCII.
    const child = execFile(program, ['-u', '-S', socket, ...words], { env: {} }, (error, stdout, stderr) => {
      clearInterval(timer);
      if (error?.killed) reject(new Unresponsive(`tmux did not answer within ${TIMEOUT_MS / 1000} s`));
      else if (error) reject(new Error(stderr.trim() || error.message));
      else resolve(stdout.trimEnd());
    });
    let waitedMs = 0;
    const timer = setInterval(() => {
      if ((waitedMs += TICK_MS) < TIMEOUT_MS) return;
      // The client has passed its pipes to the server, which would hold them open.
      for (const pipe of [child.stdout, child.stderr]) pipe?.destroy();
      // On SIGTERM tmux exits with 0, which would pass for an empty answer.
      child.kill('SIGKILL');
    }, TICK_MS);
  });
}
