import type { Flag } from '../command.js';

export const STATE_DIR: Flag = [
  '--state-dir <path>',
  'The state root (default: CREW_STATE_DIR, $XDG_STATE_HOME/omp/crew, ~/.omp/crew)',
];
export const PLACE: Flag[] = [
  ['--repo <path>', 'The repository (default: the one around the current directory)'],
  ['--project <project>', 'The repository, by the name that `crewd project add` gave it'],
  STATE_DIR,
];
export const ALL: Flag = ['--all', 'Of every repository under the state root, as last journaled; starts no daemon'];
export const TEXT_FILE: Flag = ['--file <path>', 'Read the text from a file, or from standard input with -'];
export const JSON_OUTPUT: Flag = ['--json', 'Print the result as JSON'];
export const CLIENT: Flag[] = [JSON_OUTPUT, ...PLACE];
export const TIMEOUT: Flag = ['--timeout <seconds>', 'Exit 124 after this long; the run goes on'];
export const PROMPT_FILE: Flag = ['--prompt-file <path>', 'Read the text from a file, or from standard input with -'];
export const PANE: Flag[] = [
  ['--display <display>', 'The display to open its pane in (default: display.backend)'],
  [
    '--placement <where>',
    'splitRight, splitDown, tab, workspace or window',
    ['splitRight', 'splitDown', 'tab', 'workspace', 'window'],
  ],
];
export const REASON: Flag = ['--reason <text>', 'Why. On a denial the model is told'];
