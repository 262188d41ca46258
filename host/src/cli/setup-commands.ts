import { CLIENT, REPOSITORY_FLAGS } from '../core/commands/command.js';
import type { Command } from '../core/commands/command.js';

export const CONFIGURING: Command[] = [
  {
    usage: 'config init',
    summary: "Write a crew.json with today's defaults and the project's test and install commands, and its schema",
    flags: [
      ['--global', "The user's, in place of the repository's"],
      ['--force', 'Replace an existing file'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd config init', 'crewd config init --global'],
    load: async () => (await import('./commands/config.js')).init,
  },
  {
    usage: 'config print',
    summary: 'Print the config',
    flags: [
      ['--effective', 'The layers, merged (the default)'],
      ['--defaults', 'The built-in defaults'],
      ['--schema', 'Its JSON Schema'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd config print --defaults'],
    load: async () => (await import('./commands/config.js')).show,
  },
  {
    usage: 'config path',
    summary: 'List the config layers, lowest precedence first',
    flags: REPOSITORY_FLAGS,
    examples: ['crewd config path'],
    load: async () => (await import('./commands/config.js')).listLayers,
  },
  {
    usage: 'config trust',
    summary: "Allow the project's crew.json, as it is now, to run code and widen permissions",
    flags: [['--config <path>', 'A layer inside the repository (default: .omp/crew.json)'], ...REPOSITORY_FLAGS],
    examples: ['crewd config trust'],
    load: async () => (await import('./commands/config.js')).trust,
  },
  {
    usage: 'completion <shell>',
    summary: 'Print the script that completes these commands in bash, zsh or fish',
    flags: [['--words <text>', 'Print what can end this command line, as that script asks']],
    examples: ['source <(crewd completion bash)', 'crewd completion fish > ~/.config/fish/completions/crewd.fish'],
    load: async () => (await import('./commands/completion.js')).completion,
  },
  {
    usage: 'version',
    summary: 'Print the version',
    flags: [],
    examples: ['crewd version'],
    load: async () => (await import('./commands/runtime.js')).version,
  },
];

export const OPERATING: Command[] = [
  {
    usage: 'serve',
    summary: "Run the repository's daemon; other commands start it when they need it",
    flags: [
      ['--config <path>', 'A crew.json layer; repeat it, lowest precedence first'],
      ['--idle-seconds <seconds>', 'Exit after this long with no connection and no live worker'],
      ['--foreground', 'Log to stderr instead of runtime.log'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd serve --foreground --config ~/.omp/crew.json'],
    load: async () => (await import('./commands/serve.js')).serve,
  },
  {
    usage: 'status',
    summary: "Print the daemon's status as JSON",
    flags: [
      ['--wait-seconds <seconds>', 'Keep trying to connect for this long'],
      ['--json', 'Print every failure as JSON too'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd status --wait-seconds 5'],
    load: async () => (await import('./commands/runtime.js')).status,
  },
  {
    usage: 'stop',
    summary: 'Stop the daemon and its workers',
    flags: REPOSITORY_FLAGS,
    examples: ['crewd stop'],
    load: async () => (await import('./commands/runtime.js')).stop,
  },
];

export const EXTENDING: Command[] = [
  {
    usage: 'adapters',
    runsPlugins: true,
    summary: "Replay every adapter's recordings, and show what each can do",
    flags: [['--json', 'Print the reports'], ...REPOSITORY_FLAGS],
    examples: ['crewd adapters'],
    load: async () => (await import('./commands/capabilities.js')).adapters,
  },
  {
    usage: 'displays',
    runsPlugins: true,
    summary: 'Try every display that can be tried unseen, and show what each can do',
    flags: [['--json', 'Print the reports'], ...REPOSITORY_FLAGS],
    examples: ['crewd displays'],
    load: async () => (await import('./commands/capabilities.js')).displays,
  },
  {
    usage: 'display probe <display>',
    summary: 'Say whether a display could open a pane from here, without opening one',
    flags: CLIENT,
    examples: ['crewd display probe DISPLAY'],
    load: async () => (await import('./commands/plugin.js')).probe,
  },
  {
    usage: 'conformance',
    runsPlugins: true,
    summary: "Run a plugin's scenarios, and print the reports as JSON",
    flags: [
      ['--adapter <adapter>', 'An installed adapter, or all'],
      ['--display <display>', 'An installed display, or all; it may open panes where you are'],
      ['--machine <plugin>', 'An installed machine plugin, or all; it may reach one of your machines'],
      ['--plugin <path>', "A plugin's directory; its report is not stored"],
      ['--fixture', 'Replay recordings: offline, with no vendor (the default with --plugin)'],
      ['--live', 'Run the real vendor: with your own account, billed, in CREW_LIVE_CWD'],
      ['--scripted', 'With --live: against a scripted model, with no account and no cost'],
      ['--record', 'With --live --scripted: make the recordings'],
      ['--scenario <name>', 'Run only this one; repeat it for more'],
      [
        '--setup <name>',
        "With --live --scripted: run only this one of the adapter's set-ups, or all; repeat it for more",
      ],
      ['--trace <directory>', "Write each scenario's evidence, states, observations, actions and screens there"],
      ['--keep', "Keep a failed scenario's sandbox, and print where it is"],
      ['--timeout <seconds>', 'Fail a scenario after this long; the report is then not stored'],
      ['--mode <mode>', 'tui, the only mode'],
      ['--strict', 'Exit 1 after a skip too'],
      ['--output <path>', 'Also write the reports to this file'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd conformance --adapter all --live --scripted', 'crewd conformance --plugin .'],
    load: async () => (await import('./commands/conformance.js')).conformance,
  },
  {
    usage: 'plugin list',
    summary: 'List the adapters and displays, and where each comes from',
    flags: [['--json', 'Print them as JSON'], ...REPOSITORY_FLAGS],
    examples: ['crewd plugin list'],
    load: async () => (await import('./commands/plugin.js')).list,
  },
  {
    usage: 'plugin add <package>',
    runsPlugins: true,
    summary: 'Install a plugin from an npm spec, a tarball or a directory, and check it',
    flags: [['--json', 'Print its report'], ...REPOSITORY_FLAGS],
    examples: ['crewd plugin add ./crew-adapter-example-1.0.0.tgz'],
    load: async () => (await import('./commands/plugin-add.js')).add,
  },
  {
    usage: 'plugin remove <plugin>',
    summary: 'Uninstall a plugin that was added',
    flags: REPOSITORY_FLAGS,
    examples: ['crewd plugin remove example'],
    load: async () => (await import('./commands/plugin.js')).remove,
  },
  {
    usage: 'plugin new <kind> <name>',
    summary: 'Write a working adapter, display or machine to start from',
    flags: [
      ['--bridge', 'An adapter that talks to code of its own inside the vendor, and does not type'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd plugin new adapter example'],
    load: async () => (await import('./commands/plugin-new.js')).create,
  },
];

export const INTEGRATING: Command[] = [
  {
    usage: 'mcp',
    summary: "Serve the leader's tools over MCP, so that any MCP client can lead",
    flags: REPOSITORY_FLAGS,
    examples: ['crewd mcp --project shop'],
    load: async () => (await import('./commands/mcp.js')).mcp,
  },
  {
    usage: 'extension path',
    summary: 'Print the directory of the extension with which an agent leads',
    flags: [],
    examples: ['crewd extension path'],
    load: async () => (await import('./commands/runtime.js')).extensionPath,
  },
  {
    usage: 'rpc <method> [json]',
    summary: 'Call any protocol method and print its result',
    flags: [['--json', 'Print every failure as JSON too'], ...REPOSITORY_FLAGS],
    examples: [`crewd rpc events/replay '{"limit":10}'`],
    load: async () => (await import('./commands/runtime.js')).rpc,
  },
  {
    usage: 'schema',
    summary: "Print the protocol's JSON Schema",
    flags: [],
    examples: ['crewd schema > crew.schema.json'],
    load: async () => (await import('./commands/runtime.js')).schema,
  },
];
