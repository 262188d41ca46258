import type { Invocation } from './invocation.js';

/** Resolves with the exit status, if that is not 0. */
export type Action = (invocation: Invocation) => number | void | Promise<number | void>;

type Flag = [syntax: string, description: string];

export interface Command {
  /** Its name, then its arguments. */
  usage: string;
  summary: string;
  flags: Flag[];
  examples?: string[];
  /** Only the command in use is loaded, which keeps `crewd status` as quick as Node starts. */
  load(): Promise<Action>;
  /** In its own process, and not only through the daemon. */
  runsPlugins?: boolean;
}

const STATE_DIR: Flag = [
  '--state-dir <path>',
  'The state root (default: CREW_STATE_DIR, $XDG_STATE_HOME/omp/crew, ~/.omp/crew)',
];
const PLACE: Flag[] = [
  ['--repo <path>', 'The repository (default: the one around the current directory)'],
  ['--project <name>', 'The repository, by the name that `crewd project add` gave it'],
  STATE_DIR,
];
const ALL: Flag = ['--all', 'Of every repository under the state root, as last journaled; starts no daemon'];
const TEXT_FILE: Flag = ['--file <path>', 'Read the text from a file, or from standard input with -'];
const JSON_OUTPUT: Flag = ['--json', "Print the method's result as JSON"];
const CLIENT: Flag[] = [JSON_OUTPUT, ...PLACE];
const TIMEOUT: Flag = ['--timeout <seconds>', 'Exit 124 after this long; the run goes on'];
const PROMPT_FILE: Flag = ['--prompt-file <path>', 'Read the text from a file, or from standard input with -'];
const PANE: Flag[] = [
  ['--display <name>', 'The display to open its pane in (default: display.backend)'],
  ['--placement <where>', 'splitRight, splitDown, tab, workspace or window'],
];
const REASON: Flag = ['--reason <text>', 'Why. On a denial the model is told'];

export const COMMANDS: Command[] = [
  {
    usage: 'run <adapter> [prompt]',
    summary: 'Start a worker, print its answer and finish the run',
    flags: [
      PROMPT_FILE,
      ['--brief-file <path>', 'A brief for its task, which you can revise later'],
      ['--model <name>', "The vendor's name for a model"],
      ['--permission <mode>', 'readonly, default or max'],
      ['--workspace <mode>', 'shared (the checkout itself), isolated (a git worktree) or copy'],
      ['--task <id>', 'Add the run to an existing task, whose runs are its peers'],
      ['--with <run>', 'Add the run to the task of that run'],
      ['--continue <run>', "Carry on an ended run's conversation"],
      ...PANE,
      TIMEOUT,
      ['--keep', 'Leave the run open after its answer'],
      ['--detach', 'Print the run id at once, without waiting'],
      ...CLIENT,
    ],
    examples: ['crewd run ADAPTER "Explain this repository"', 'git diff | crewd run ADAPTER --prompt-file - --json'],
    load: async () => (await import('./commands/run.js')).run,
  },
  {
    usage: 'send <run> [text]',
    summary: 'Send a run a follow-up',
    flags: [
      PROMPT_FILE,
      ['--steer', 'Stop the running turn and replace it with this'],
      ['--wait', 'Wait for the answer and print it'],
      TIMEOUT,
      ...CLIENT,
    ],
    examples: ['crewd send 3f2a "Now add tests" --wait'],
    load: async () => (await import('./commands/talk.js')).send,
  },
  {
    usage: 'wait <run>',
    summary: 'Wait for the answer to the last message, and print it',
    flags: [TIMEOUT, ...CLIENT],
    load: async () => (await import('./commands/talk.js')).wait,
  },
  {
    usage: 'result <run>',
    summary: "Print a settled turn's answer",
    flags: [['--turn <number>', 'Which turn, from 1 (default: the latest)'], ...CLIENT],
    load: async () => (await import('./commands/talk.js')).result,
  },
  {
    usage: 'runs',
    summary: "List the repository's runs",
    flags: [['--watch', 'Keep the table up to date, with the runs that need you first'], ALL, ...CLIENT],
    load: async () => (await import('./commands/inspect.js')).runs,
  },
  {
    usage: 'dashboard',
    summary: "Print the link to the repository's dashboard, or say how to turn it on",
    flags: [['--json', 'Print it as JSON'], ...PLACE],
    load: async () => (await import('./commands/dashboard.js')).dashboard,
  },
  {
    usage: 'monitor',
    summary: 'Print every event, and then each new one, until interrupted',
    flags: [
      ['--run-id <run>', "Only this run's events"],
      ['--json', 'Print each envelope as one line of JSON'],
      ...PLACE,
    ],
    load: async () => (await import('./commands/monitor.js')).monitor,
  },
  {
    usage: 'show <run>',
    summary: 'Describe one run',
    flags: CLIENT,
    load: async () => (await import('./commands/inspect.js')).show,
  },
  {
    usage: 'attach <run>',
    summary: "Watch a worker's terminal and type into it; Ctrl-] detaches",
    flags: [
      ['--socket <path>', 'Connect straight to an attach socket'],
      ['--hold', 'When the worker ends, keep its last screen until a key is pressed'],
      ...PLACE,
    ],
    load: async () => (await import('./commands/attach.js')).attach,
  },
  {
    usage: 'reopen <run>',
    summary: 'Open a pane on a live worker again',
    flags: [...PANE, ...CLIENT],
    load: async () => (await import('./commands/attach.js')).reopen,
  },
  {
    usage: 'inbox',
    summary: 'List everything that waits for you, each with the command that settles it',
    flags: [ALL, ...CLIENT],
    load: async () => (await import('./commands/inbox.js')).inbox,
  },
  {
    usage: 'dismiss <id>',
    summary: 'Take a question, a report, a timeout or an unknown delivery out of the inbox',
    flags: CLIENT,
    load: async () => (await import('./commands/inbox.js')).dismiss,
  },
  {
    usage: 'answer <id> [text]',
    summary: "Answer a worker's question",
    flags: [PROMPT_FILE, ...CLIENT],
    load: async () => (await import('./commands/decide.js')).answer,
  },
  {
    usage: 'approve <id>',
    summary: 'Allow what a worker asked for, or release it from quarantine',
    flags: [REASON, ...CLIENT],
    load: async () => (await import('./commands/decide.js')).approve,
  },
  {
    usage: 'deny <id>',
    summary: 'Refuse what a worker asked for, or cancel it in quarantine',
    flags: [REASON, ...CLIENT],
    load: async () => (await import('./commands/decide.js')).deny,
  },
  {
    usage: 'finish <run>',
    summary: 'End a run as succeeded, and stop its worker',
    flags: [['--failed', 'End it as failed instead'], ...CLIENT],
    load: async () => (await import('./commands/decide.js')).finish,
  },
  {
    usage: 'cancel <run>',
    summary: 'Cancel a run, and stop its worker',
    flags: [['--scope <scope>', 'turn (only interrupt), worker (default) or subtree'], ...CLIENT],
    load: async () => (await import('./commands/decide.js')).cancel,
  },
  {
    usage: 'diff <run>',
    summary: 'Print everything that a run did in its workspace, as a patch',
    flags: CLIENT,
    load: async () => (await import('./commands/workspace.js')).diff,
  },
  {
    usage: 'verify <run>',
    summary: 'Run verify.command in a fresh checkout of the files that a run reported on',
    flags: [['--current', 'Of its files as they are now, even if it has filed a report'], ...CLIENT],
    load: async () => (await import('./commands/verify.js')).verify,
  },
  {
    usage: 'merge <run>',
    summary: "Apply a run's work to your checkout's files; a conflict changes nothing",
    flags: [['--force', 'Even if verify.command has not passed on it'], ...CLIENT],
    load: async () => (await import('./commands/workspace.js')).merge,
  },
  {
    usage: 'release <run>',
    summary: "Remove a run's workspace, after saving what was not merged under refs/crew/",
    flags: CLIENT,
    load: async () => (await import('./commands/workspace.js')).release,
  },
  {
    usage: 'brief show <task>',
    summary: "Print a task's brief",
    flags: [['--revision <number>', 'Which revision, from 1 (default: the latest)'], ...CLIENT],
    load: async () => (await import('./commands/brief.js')).show,
  },
  {
    usage: 'brief revise <task> [text]',
    summary: "Replace a task's brief with a new revision, and tell its live workers",
    flags: [TEXT_FILE, ...CLIENT],
    examples: ['crewd brief revise 3f2a --file brief.md'],
    load: async () => (await import('./commands/brief.js')).revise,
  },
  {
    usage: 'brief status <task>',
    summary: 'Say which workers have adopted the latest revision',
    flags: CLIENT,
    load: async () => (await import('./commands/brief.js')).showStatus,
  },
  {
    usage: 'context <task>',
    summary: 'Print a short view of a task, which names every open decision',
    flags: [
      ['--role <role>', 'Whose view: leader (default), worker or reviewer'],
      ['--since <cursor>', 'Only what has changed since the view that gave this cursor'],
      ['--max-chars <number>', 'The most to print, apart from the ids of open decisions (default: 3400); 0 for all'],
      ...CLIENT,
    ],
    load: async () => (await import('./commands/context.js')).context,
  },
  {
    usage: 'note <task> [text]',
    summary: 'Add a note to a task, for whoever reads its context',
    flags: [TEXT_FILE, ...CLIENT],
    load: async () => (await import('./commands/context.js')).note,
  },
  {
    usage: 'project add <source>',
    summary: 'Give a repository a name, by its path or by a git URL to clone',
    flags: [['--name <name>', 'Its name (default: the last part of the source)'], JSON_OUTPUT, STATE_DIR],
    examples: ['crewd project add ~/src/shop', 'crewd project add git@example.com:team/shop.git --name store'],
    load: async () => (await import('./commands/project.js')).add,
  },
  {
    usage: 'project list',
    summary: 'List the projects',
    flags: [JSON_OUTPUT, STATE_DIR],
    load: async () => (await import('./commands/project.js')).list,
  },
  {
    usage: 'project remove <name>',
    summary: "Forget a project's name; its files and records stay",
    flags: [JSON_OUTPUT, STATE_DIR],
    load: async () => (await import('./commands/project.js')).remove,
  },
  {
    usage: 'serve',
    summary: "Run the repository's daemon; other commands start it when they need it",
    flags: [
      ['--config <path>', 'A crew.json layer; repeat it, lowest precedence first'],
      ['--idle-seconds <seconds>', 'Exit after this long with no connection and no live worker'],
      ['--foreground', 'Log to stderr instead of runtime.log'],
      ...PLACE,
    ],
    load: async () => (await import('./commands/serve.js')).serve,
  },
  {
    usage: 'status',
    summary: "Print the daemon's status as JSON",
    flags: [['--wait-seconds <seconds>', 'Keep trying to connect for this long'], ...CLIENT],
    load: async () => (await import('./commands/status.js')).status,
  },
  {
    usage: 'stop',
    summary: 'Stop the daemon and its workers',
    flags: PLACE,
    load: async () => (await import('./commands/stop.js')).stop,
  },
  {
    usage: 'restart',
    summary: 'Hand the live workers to a new daemon',
    flags: CLIENT,
    load: async () => (await import('./commands/upgrade.js')).restart,
  },
  {
    usage: 'update <package>',
    summary: 'Install a release from an npm spec or a tarball, check it, and restart every daemon on it',
    flags: [JSON_OUTPUT, STATE_DIR],
    examples: ['crewd update ./crewd-0.2.0.tgz'],
    load: async () => (await import('./commands/upgrade.js')).update,
  },
  {
    usage: 'rollback',
    summary: 'Go back to the release before, if it can read the records',
    flags: [JSON_OUTPUT, STATE_DIR],
    load: async () => (await import('./commands/upgrade.js')).rollback,
  },
  {
    usage: 'backup',
    summary: "Write the repository's records to one file, and print its path",
    flags: [['--output <path>', 'The new file (default: one in <state root>/backups)'], ...CLIENT],
    load: async () => (await import('./commands/backup.js')).backup,
  },
  {
    usage: 'restore <file>',
    summary: "Check a backup, and make it this repository's records",
    flags: [['--force', 'Move the records that are there aside'], ...CLIENT],
    load: async () => (await import('./commands/backup.js')).restore,
  },
  {
    usage: 'adapters',
    runsPlugins: true,
    summary: "Replay every adapter's recordings, and show what each can do",
    flags: [['--json', 'Print the reports'], ...PLACE],
    load: async () => (await import('./commands/capabilities.js')).adapters,
  },
  {
    usage: 'displays',
    runsPlugins: true,
    summary: 'Try every display that can be tried unseen, and show what each can do',
    flags: [['--json', 'Print the reports'], ...PLACE],
    load: async () => (await import('./commands/capabilities.js')).displays,
  },
  {
    usage: 'conformance',
    runsPlugins: true,
    summary: "Run a plugin's scenarios, and print the reports as JSON",
    flags: [
      ['--adapter <name>', 'An installed adapter, or all'],
      ['--display <name>', 'An installed display, or all; it may open panes where you are'],
      ['--plugin <path>', "A plugin's directory; its report is not stored"],
      ['--fixture', 'Replay recordings: offline, with no vendor (the default with --plugin)'],
      ['--live', 'Run the real vendor: with your own account, billed, in CREW_LIVE_CWD'],
      ['--scripted', 'With --live: against a scripted model, with no account and no cost'],
      ['--record', 'With --live --scripted: make the recordings'],
      ['--scenario <name>', 'Run only this one; repeat it for more'],
      ['--mode <mode>', 'tui, the only mode'],
      ['--strict', 'Exit 1 after a skip too'],
      ['--output <path>', 'Also write the reports to this file'],
      ...PLACE,
    ],
    examples: ['crewd conformance --adapter all --live --scripted', 'crewd conformance --plugin .'],
    load: async () => (await import('./commands/conformance.js')).conformance,
  },
  {
    usage: 'plugin list',
    summary: 'List the adapters and displays, and where each comes from',
    flags: [['--json', 'Print them as JSON'], ...PLACE],
    load: async () => (await import('./commands/plugin.js')).list,
  },
  {
    usage: 'plugin add <package>',
    runsPlugins: true,
    summary: 'Install a plugin from an npm spec, a tarball or a directory, and check it',
    flags: [['--json', 'Print its report'], ...PLACE],
    examples: ['crewd plugin add ./crew-adapter-example-1.0.0.tgz'],
    load: async () => (await import('./commands/plugin-add.js')).add,
  },
  {
    usage: 'plugin remove <name>',
    summary: 'Uninstall a plugin that was added',
    flags: PLACE,
    load: async () => (await import('./commands/plugin.js')).remove,
  },
  {
    usage: 'plugin new <kind> <name>',
    summary: 'Write a working adapter or display to start from',
    flags: PLACE,
    examples: ['crewd plugin new adapter example'],
    load: async () => (await import('./commands/plugin-new.js')).create,
  },
  {
    usage: 'display probe <name>',
    summary: 'Say whether a display could open a pane from here, without opening one',
    flags: CLIENT,
    load: async () => (await import('./commands/display.js')).probe,
  },
  {
    usage: 'mcp',
    summary: "Serve the leader's tools over MCP, so that any MCP client can lead",
    flags: PLACE,
    load: async () => (await import('./commands/mcp.js')).mcp,
  },
  {
    usage: 'extension path',
    summary: 'Print the directory of the extension with which an agent leads',
    flags: [],
    load: async () => (await import('./commands/about.js')).extensionPath,
  },
  {
    usage: 'doctor',
    runsPlugins: true,
    summary: 'Check the installation, the config, the vendors and the records',
    flags: [
      ['--config <path>', 'A crew.json layer, in place of the usual two; repeat it'],
      ['--json', 'Print the report as JSON'],
      ...PLACE,
    ],
    load: async () => (await import('./commands/doctor.js')).doctor,
  },
  {
    usage: 'clean',
    summary: 'Delete the ended runs that the retention settings no longer keep',
    flags: CLIENT,
    load: async () => (await import('./commands/clean.js')).clean,
  },
  {
    usage: 'config init',
    summary: "Write a crew.json with today's defaults, and its schema for editors",
    flags: [
      ['--global', "The user's, in place of the repository's"],
      ['--force', 'Replace an existing file'],
      ...PLACE,
    ],
    load: async () => (await import('./commands/config.js')).init,
  },
  {
    usage: 'config print',
    summary: 'Print the config',
    flags: [
      ['--effective', 'The layers, merged (the default)'],
      ['--defaults', 'The built-in defaults'],
      ['--schema', 'Its JSON Schema'],
      ...PLACE,
    ],
    load: async () => (await import('./commands/config.js')).show,
  },
  {
    usage: 'config path',
    summary: 'List the config layers, lowest precedence first',
    flags: PLACE,
    load: async () => (await import('./commands/config.js')).listLayers,
  },
  {
    usage: 'config trust',
    summary: "Allow the project's crew.json, as it is now, to run code and widen permissions",
    flags: [['--config <path>', 'A layer inside the repository (default: .omp/crew.json)'], ...PLACE],
    load: async () => (await import('./commands/config.js')).trust,
  },
  {
    usage: 'lease release',
    summary: 'Release a workspace by its lease id, with no daemon running',
    flags: [['--lease-id <id>', 'The lease (required)'], ['--yes', 'Release it even though it is active'], ...PLACE],
    load: async () => (await import('./commands/lease.js')).release,
  },
  {
    usage: 'audit export',
    summary: 'Write the journal to a file as JSON lines',
    flags: [
      ['--output <path>', 'The file to write (required)'],
      ['--from <time>', 'Only events at or after this RFC 3339 time'],
      ['--to <time>', 'Only events at or before this RFC 3339 time'],
      ...PLACE,
    ],
    examples: ['crewd audit export --output events.jsonl --from 2026-01-31T09:00:00Z'],
    load: async () => (await import('./commands/audit.js')).exportJournal,
  },
  {
    usage: 'audit check',
    summary: 'Check that the journal is sound, and that this release can read all of it',
    flags: [
      ['--replay', 'Also check that its tables equal a replay of its events'],
      ['--journal <path>', "A journal's file, in place of the repository's"],
      ...CLIENT,
    ],
    load: async () => (await import('./commands/audit.js')).check,
  },
  {
    usage: 'rpc <method> [json]',
    summary: 'Call any protocol method and print its result',
    flags: CLIENT,
    examples: [`crewd rpc events/replay '{"limit":10}'`],
    load: async () => (await import('./commands/rpc.js')).rpc,
  },
  {
    usage: 'coordination-mcp',
    summary: "Serve a worker's tools over MCP; Crew starts this inside each worker",
    flags: [['--run-id <id>', "The worker's run (required)"], ...PLACE],
    load: async () => (await import('./commands/coordination-mcp.js')).coordinationMcp,
  },
  {
    usage: 'schema',
    summary: "Print the protocol's JSON Schema",
    flags: [],
    load: async () => (await import('./commands/about.js')).schema,
  },
  {
    usage: 'version',
    summary: 'Print the version',
    flags: [],
    load: async () => (await import('./commands/about.js')).version,
  },
  {
    usage: 'demo',
    summary: 'Run a crew of real workers against a scripted model, in a scratch repository; needs no account',
    flags: [],
    load: async () => (await import('./commands/demo.js')).demo,
  },
];

export function nameOf({ usage }: Command): string {
  return usage.replace(/ [<[].*/, '');
}
