import type { Invocation } from './invocation.js';

/** Resolves with the exit status, if that is not 0. */
export type Action = (invocation: Invocation, commands: readonly Command[]) => number | void | Promise<number | void>;

/** `choices` are what a shell completes its value with. */
export type Flag = [syntax: string, description: string, choices?: string[]];

export interface Command {
  /** The command's name, followed by its arguments. */
  usage: string;
  summary: string;
  flags: Flag[];
  examples: string[];
  /** Gives the command's action. A heavy action is imported here, so that no other command pays for loading it. */
  load(): Action | Promise<Action>;
  /** Whether the command runs plugin code in its own process, and not only through the daemon. */
  runsPlugins?: boolean;
}

export function nameOf({ usage }: Command): string {
  return usage.replace(/ [<[].*/, '');
}

/** A flag's names: its short one, if it has one, and its long one. */
export function flagNamesOf([syntax]: Flag): string[] {
  return syntax.replace(/ <.*/, '').split(', ');
}

export const STATE_DIR: Flag = [
  '--state-dir <path>',
  'The state root (default: CREW_STATE_DIR, $XDG_STATE_HOME/omp/crew, ~/.omp/crew)',
];
export const REPOSITORY_FLAGS: Flag[] = [
  ['--repo <path>', 'The repository (default: the one around the current directory)'],
  ['--project <project>', 'The repository, by the name that `crewd project add` gave it'],
  STATE_DIR,
];
export const ALL: Flag = ['--all', 'Of every repository under the state root, as last journaled; starts no daemon'];
export const TEXT_FILE: Flag = ['--file <path>', 'Read the text from a file, or from standard input with -'];
export const JSON_OUTPUT: Flag = ['--json', 'Print the result as JSON'];
export const CLIENT: Flag[] = [JSON_OUTPUT, ...REPOSITORY_FLAGS];
export const TIMEOUT: Flag = ['--timeout <seconds>', 'Exit 124 this long after the command began; the run goes on'];
export const PROMPT_FILE: Flag = ['--prompt-file <path>', 'Read the text from a file, or from standard input with -'];
export const PANE: Flag[] = [
  ['--display <display>', 'The display to open its pane in (default: display.backend)'],
  [
    '--placement <where>',
    'splitRight, splitDown, tab, workspace or window',
    ['splitRight', 'splitDown', 'tab', 'workspace', 'window'],
  ],
];
export const MESSAGE: Flag = [
  '-m, --message <text>',
  "The commit message for what was left uncommitted (default: the run's title)",
];
export const SINCE: Flag = ['--since <time>', 'From today, yesterday, a time ago such as 2h or 3d, or a date'];
export const REASON: Flag = ['--reason <text>', 'Why. On a denial the model is told'];
