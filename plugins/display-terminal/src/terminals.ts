type Environment = Record<string, string>;

/** The command that runs a script in a new tab or window. The script's path ends its last word. */
type Opener = (script: string) => string[];

export interface TerminalApp {
  name: string;
  /** Whether the caller is inside it. Without this, it is a last resort. */
  isAround?(env: Environment): boolean;
  /** Only on this platform. */
  platform?: NodeJS.Platform;
  tab?: Opener;
  window: Opener;
}

/** The path goes in as an argument, so that it is never read as AppleScript. */
function appleScript(application: string, statement: string): Opener {
  const source = `on run argv\ntell application "${application}" to ${statement}\nend run`;
  return (script) => ['osascript', '-e', source, script];
}

const SCRIPT = '(quoted form of item 1 of argv)';

/** In order: the first that the caller is inside, else the first that needs no such thing. */
export const TERMINALS: TerminalApp[] = [
  {
    name: 'iTerm2',
    platform: 'darwin',
    isAround: (env) => env.TERM_PROGRAM === 'iTerm.app',
    tab: appleScript('iTerm2', `tell current window to create tab with default profile command ${SCRIPT}`),
    window: appleScript('iTerm2', `create window with default profile command ${SCRIPT}`),
  },
  {
    name: 'Terminal',
    platform: 'darwin',
    isAround: (env) => env.TERM_PROGRAM === 'Apple_Terminal',
    // Whether this makes a window or a tab is the user's own system setting.
    window: (script) => ['open', '-g', '-a', 'Terminal', script],
  },
  {
    name: 'Ghostty',
    platform: 'darwin',
    isAround: (env) => env.TERM_PROGRAM === 'ghostty',
    // Options reach only a new instance, which must not restore the person's windows or outlast its own.
    // Not `-e`: macOS would also open the bare path as a document, which asks for permission and runs the script again.
    window: (script) => [
      'open',
      '-g',
      '-n',
      '-a',
      'Ghostty',
      '--args',
      '--window-save-state=never',
      '--quit-after-last-window-closed=true',
      `--initial-command=${script}`,
    ],
  },
  {
    name: 'Ghostty',
    platform: 'linux',
    isAround: (env) => env.TERM_PROGRAM === 'ghostty',
    window: (script) => ['ghostty', '-e', script],
  },
  {
    name: 'kitty',
    isAround: (env) => env.KITTY_WINDOW_ID !== undefined,
    // It needs remote control with `listen_on`. Without that it fails, and a window is tried.
    tab: (script) => ['kitty', '@', 'launch', '--type=tab', '--keep-focus', script],
    window: (script) => ['kitty', '--detach', script],
  },
  {
    name: 'WezTerm',
    isAround: (env) => env.WEZTERM_PANE !== undefined,
    tab: (script) => ['wezterm', 'cli', 'spawn', '--', script],
    window: (script) => ['wezterm', 'cli', 'spawn', '--new-window', '--', script],
  },
  {
    name: 'GNOME Terminal',
    isAround: (env) => env.GNOME_TERMINAL_SCREEN !== undefined,
    tab: (script) => ['gnome-terminal', '--tab', '--', script],
    window: (script) => ['gnome-terminal', '--window', '--', script],
  },
  {
    name: 'x-terminal-emulator',
    platform: 'linux',
    // Two words, because xterm hands a single one to a shell if it cannot run it.
    window: (script) => ['x-terminal-emulator', '-e', '/bin/sh', script],
  },
];
