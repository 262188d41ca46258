import type { Invocation } from './invocation.js';

/** Resolves with the exit status, if that is not 0. */
export type Action = (invocation: Invocation, commands: readonly Command[]) => number | void | Promise<number | void>;

/** `choices` are what a shell completes its value with. */
export type Flag = [syntax: string, description: string, choices?: string[]];

export interface Command {
  /** Its name, then its arguments. */
  usage: string;
  summary: string;
  flags: Flag[];
  examples: string[];
  /** Only the command in use is loaded, which keeps `crewd status` as quick as Node starts. */
  load(): Promise<Action>;
  /** In its own process, and not only through the daemon. */
  runsPlugins?: boolean;
}

export interface CommandGroup {
  title: string;
  commands: Command[];
}

export function nameOf({ usage }: Command): string {
  return usage.replace(/ [<[].*/, '');
}

export function flagNameOf([syntax]: Flag): string {
  return syntax.split(' ')[0]!;
}
