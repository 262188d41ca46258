import { ALL, CLIENT, PANE, REPOSITORY_FLAGS, PROMPT_FILE, REASON, SINCE, TIMEOUT } from '../core/commands/command.js';
import type { Command } from '../core/commands/command.js';

export const RUNNING: Command[] = [
  {
    usage: 'run <adapter> [prompt]',
    summary: 'Start a worker, print its answer and finish the run',
    flags: [
      PROMPT_FILE,
      ['--name <name>', 'A name that works wherever its id does'],
      ['--title <text>', "What it is for (default: the prompt's first line)"],
      ['--dir <path>', 'Start the worker in that subdirectory of its workspace'],
      [
        '--on-approval <what>',
        'wait (default), deny or fail, when the worker asks for what no rule allows',
        ['wait', 'deny', 'fail'],
      ],
      ['--brief-file <path>', 'A brief for its task, which you can revise later'],
      ['--model <name>', "The vendor's name for a model"],
      ['--permission <mode>', 'readonly, default or max', ['readonly', 'default', 'max']],
      [
        '--workspace <mode>',
        'shared (the checkout itself), isolated (a git worktree) or copy',
        ['shared', 'isolated', 'copy'],
      ],
      ['--on <machine>', 'Run the worker on that machine, or on any that has the adapter and a free place'],
      ['--task <task>', 'Add the run to an existing task, whose runs are its peers'],
      ['--with <run>', 'Add the run to the task of that run'],
      ['--base <ref>', 'Start an isolated workspace at that commit'],
      ['--from <run>', "Start an isolated workspace with that run's files, and tell the worker its task and answer"],
      ['--continue <run>', "Carry on an ended run's conversation, in its workspace; a released one is made again"],
      ['--queue', 'Wait for a free place, where it would be refused'],
      ['--after <run>', "Wait for that run's work to land, and start on top of it; may be repeated"],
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
    load: async () => (await import('./commands/messages.js')).send,
  },
  {
    usage: 'wait <...runs>',
    summary: 'Wait for the answer to the last message, and print it',
    flags: [['--any', 'Return with the first of several answers'], TIMEOUT, ...CLIENT],
    examples: ['crewd wait 3f2a --timeout 600', 'crewd wait parser docs --any'],
    load: async () => (await import('./commands/messages.js')).wait,
  },
  {
    usage: 'result <run>',
    summary: "Print a settled turn's answer",
    flags: [['--turn <number>', 'Which turn, from 1 (default: the latest)'], ...CLIENT],
    examples: ['crewd result 3f2a --turn 1'],
    load: async () => (await import('./commands/messages.js')).result,
  },
  {
    usage: 'finish <...runs>',
    summary: 'End a run as succeeded, and stop its worker',
    flags: [['--failed', 'End it as failed instead'], ...CLIENT],
    examples: ['crewd finish 3f2a'],
    load: async () => (await import('./commands/decide.js')).finish,
  },
  {
    usage: 'cancel <...runs>',
    summary: 'Cancel a run, and stop its worker',
    flags: [
      ['--scope <scope>', 'turn (only interrupt), worker (default) or subtree', ['turn', 'worker', 'subtree']],
      ...CLIENT,
    ],
    examples: ['crewd cancel 3f2a --scope turn'],
    load: async () => (await import('./commands/decide.js')).cancel,
  },
  {
    usage: 'demo',
    summary: 'Have real workers land a small plan against a scripted model, in a scratch repository; needs no account',
    flags: [],
    examples: ['crewd demo'],
    load: async () => (await import('./commands/conformance.js')).demo,
  },
];

export const WATCHING: Command[] = [
  {
    usage: 'runs',
    summary: "List the repository's runs",
    flags: [
      ['--open', 'Only those that have not ended'],
      ['--unlanded', 'Only those whose workspace holds work that has not landed'],
      ['--grep <text>', 'Only those with that text in their name, title, prompt or last answer'],
      SINCE,
      ['--watch', 'Keep the table up to date, with keys to attach, approve, answer and land'],
      ['--pane', 'Open that table in a pane'],
      ...PANE,
      ALL,
      ...CLIENT,
    ],
    examples: [
      'crewd runs --unlanded',
      'crewd runs --grep parser --since 2d',
      'crewd runs --watch',
      'crewd runs --all --json',
    ],
    load: async () => (await import('./commands/runs.js')).runs,
  },
  {
    usage: 'show <run>',
    summary: 'Describe one run',
    flags: CLIENT,
    examples: ['crewd show 3f2a'],
    load: async () => (await import('./commands/show.js')).show,
  },
  {
    usage: 'attach <run>',
    summary: "Watch a worker's terminal and type into it; Ctrl-] detaches",
    flags: [
      ['--socket <path>', 'Connect straight to an attach socket'],
      ['--hold', 'When the worker ends, keep its last screen until a key is pressed'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd attach 3f2a'],
    load: async () => (await import('./commands/attach.js')).attach,
  },
  {
    usage: 'reopen <run>',
    summary: 'Open a pane on a live worker again',
    flags: [...PANE, ...CLIENT],
    examples: ['crewd reopen 3f2a --placement tab'],
    load: async () => (await import('./commands/attach.js')).reopen,
  },
  {
    usage: 'monitor',
    summary: 'Print every event, and then each new one, until interrupted',
    flags: [
      ['--run-id <run>', "Only this run's events"],
      ['--json', 'Print each envelope as one line of JSON'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd monitor --run-id 3f2a'],
    load: async () => (await import('./commands/monitor.js')).monitor,
  },
];

export const DECIDING: Command[] = [
  {
    usage: 'answer <id> [text]',
    summary: "Answer a worker's question",
    flags: [PROMPT_FILE, ...CLIENT],
    examples: ['crewd answer 9c1e "Use the staging database"'],
    load: async () => (await import('./commands/decide.js')).answer,
  },
  {
    usage: 'approve <id>',
    summary: 'Allow what a worker asked for, or release it from quarantine',
    flags: [['--always', 'Also allow the same request for the rest of that run'], REASON, ...CLIENT],
    examples: ['crewd approve 9c1e', 'crewd approve parser --always'],
    load: async () => (await import('./commands/approve.js')).approve,
  },
  {
    usage: 'deny <id>',
    summary: 'Refuse what a worker asked for, or cancel it in quarantine',
    flags: [REASON, ...CLIENT],
    examples: ['crewd deny 9c1e --reason "Keep that file"'],
    load: async () => (await import('./commands/approve.js')).deny,
  },
];

export const COLLECTING: Command[] = [
  {
    usage: 'release [...runs]',
    summary: "Remove a run's workspace, after saving what was not merged under refs/crew/",
    flags: [
      ['--landed', 'Every workspace whose work has all landed'],
      ['--empty', 'Every workspace that is unchanged'],
      ['--dry-run', 'Only list what would be released'],
      ...CLIENT,
    ],
    examples: ['crewd release 3f2a', 'crewd release --landed --empty --dry-run'],
    load: async () => (await import('./commands/release.js')).release,
  },
  {
    usage: 'lease release',
    summary: 'Release a workspace by its lease id, with no daemon running',
    flags: [
      ['--lease-id <id>', 'The lease (required)'],
      ['--yes', 'Release it even though it is active'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd lease release --lease-id LEASE --yes'],
    load: async () => (await import('./commands/lease.js')).releaseLease,
  },
];
