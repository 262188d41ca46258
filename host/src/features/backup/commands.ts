import { CLIENT, REPOSITORY_FLAGS } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';

export const BACKUP_COMMANDS: Command[] = [
  {
    usage: 'backup',
    summary: "Write the repository's records to one file, and print its path",
    flags: [['--output <path>', 'The new file (default: one in <state root>/backups)'], ...CLIENT],
    examples: ['crewd backup --output ~/shop.crewbackup'],
    load: async () => (await import('./actions.js')).backup,
  },
  {
    usage: 'restore <file>',
    summary: "Check a backup, and make it this repository's records",
    flags: [['--force', 'Move the records that are there aside'], ...CLIENT],
    examples: ['crewd restore ~/shop.crewbackup'],
    load: async () => (await import('./actions.js')).restore,
  },
  {
    usage: 'audit export',
    summary: 'Write the journal to a file as JSON lines',
    flags: [
      ['--output <path>', 'The file to write (required)'],
      ['--from <time>', 'Only events at or after this RFC 3339 time'],
      ['--to <time>', 'Only events at or before this RFC 3339 time'],
      ...REPOSITORY_FLAGS,
    ],
    examples: ['crewd audit export --output events.jsonl --from 2026-01-31T09:00:00Z'],
    load: async () => (await import('./actions.js')).exportJournal,
  },
  {
    usage: 'audit check',
    runsPlugins: true,
    summary: 'Check that the journal is sound, and that this release can read all of it',
    flags: [
      ['--replay', 'Also check that its tables equal a replay of its events'],
      ['--journal <path>', "A journal's file, in place of the repository's"],
      ...CLIENT,
    ],
    examples: ['crewd audit check --replay'],
    load: async () => (await import('./actions.js')).check,
  },
];
