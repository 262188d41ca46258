import type { CommandGroup } from '../command.js';
import { ALL, CLIENT, PROMPT_FILE, REASON } from './shared-flags.js';

export const DECIDING: CommandGroup = {
  title: 'Deciding',
  commands: [
    {
      usage: 'inbox',
      summary: 'List everything that waits for you, each with the command that settles it',
      flags: [ALL, ...CLIENT],
      examples: ['crewd inbox --all'],
      load: async () => (await import('../commands/inbox.js')).inbox,
    },
    {
      usage: 'answer <id> [text]',
      summary: "Answer a worker's question",
      flags: [PROMPT_FILE, ...CLIENT],
      examples: ['crewd answer 9c1e "Use the staging database"'],
      load: async () => (await import('../commands/decide.js')).answer,
    },
    {
      usage: 'approve <id>',
      summary: 'Allow what a worker asked for, or release it from quarantine',
      flags: [REASON, ...CLIENT],
      examples: ['crewd approve 9c1e'],
      load: async () => (await import('../commands/decide.js')).approve,
    },
    {
      usage: 'deny <id>',
      summary: 'Refuse what a worker asked for, or cancel it in quarantine',
      flags: [REASON, ...CLIENT],
      examples: ['crewd deny 9c1e --reason "Keep that file"'],
      load: async () => (await import('../commands/decide.js')).deny,
    },
    {
      usage: 'dismiss <id>',
      summary: 'Take a question, a report, a timeout or an unknown delivery out of the inbox',
      flags: CLIENT,
      examples: ['crewd dismiss 9c1e'],
      load: async () => (await import('../commands/inbox.js')).dismiss,
    },
  ],
};
