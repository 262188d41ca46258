import type { CommandGroup } from '../command.js';
import { CLIENT, PANE, PROMPT_FILE, TIMEOUT } from './shared-flags.js';

export const RUNNING: CommandGroup = {
  title: 'Running workers',
  commands: [
    {
      usage: 'run <adapter> [prompt]',
      summary: 'Start a worker, print its answer and finish the run',
      flags: [
        PROMPT_FILE,
        ['--brief-file <path>', 'A brief for its task, which you can revise later'],
        ['--model <name>', "The vendor's name for a model"],
        ['--permission <mode>', 'readonly, default or max', ['readonly', 'default', 'max']],
        [
          '--workspace <mode>',
          'shared (the checkout itself), isolated (a git worktree) or copy',
          ['shared', 'isolated', 'copy'],
        ],
        ['--task <task>', 'Add the run to an existing task, whose runs are its peers'],
        ['--with <run>', 'Add the run to the task of that run'],
        ['--continue <run>', "Carry on an ended run's conversation"],
        ...PANE,
        TIMEOUT,
        ['--keep', 'Leave the run open after its answer'],
        ['--detach', 'Print the run id at once, without waiting'],
        ...CLIENT,
      ],
      examples: ['crewd run ADAPTER "Explain this repository"', 'git diff | crewd run ADAPTER --prompt-file - --json'],
      load: async () => (await import('../commands/run.js')).run,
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
      load: async () => (await import('../commands/talk.js')).send,
    },
    {
      usage: 'wait <run>',
      summary: 'Wait for the answer to the last message, and print it',
      flags: [TIMEOUT, ...CLIENT],
      examples: ['crewd wait 3f2a --timeout 600'],
      load: async () => (await import('../commands/talk.js')).wait,
    },
    {
      usage: 'result <run>',
      summary: "Print a settled turn's answer",
      flags: [['--turn <number>', 'Which turn, from 1 (default: the latest)'], ...CLIENT],
      examples: ['crewd result 3f2a --turn 1'],
      load: async () => (await import('../commands/talk.js')).result,
    },
    {
      usage: 'finish <run>',
      summary: 'End a run as succeeded, and stop its worker',
      flags: [['--failed', 'End it as failed instead'], ...CLIENT],
      examples: ['crewd finish 3f2a'],
      load: async () => (await import('../commands/decide.js')).finish,
    },
    {
      usage: 'cancel <run>',
      summary: 'Cancel a run, and stop its worker',
      flags: [
        ['--scope <scope>', 'turn (only interrupt), worker (default) or subtree', ['turn', 'worker', 'subtree']],
        ...CLIENT,
      ],
      examples: ['crewd cancel 3f2a --scope turn'],
      load: async () => (await import('../commands/decide.js')).cancel,
    },
    {
      usage: 'demo',
      summary: 'Run a crew of real workers against a scripted model, in a scratch repository; needs no account',
      flags: [],
      examples: ['crewd demo'],
      load: async () => (await import('../commands/demo.js')).demo,
    },
  ],
};
