import type { CommandGroup } from '../command.js';
import { CLIENT, JSON_OUTPUT, PLACE, STATE_DIR } from './shared-flags.js';

export const OPERATING: CommandGroup = {
  title: 'Operating',
  commands: [
    {
      usage: 'serve',
      summary: "Run the repository's daemon; other commands start it when they need it",
      flags: [
        ['--config <path>', 'A crew.json layer; repeat it, lowest precedence first'],
        ['--idle-seconds <seconds>', 'Exit after this long with no connection and no live worker'],
        ['--foreground', 'Log to stderr instead of runtime.log'],
        ...PLACE,
      ],
      examples: ['crewd serve --foreground --config ~/.omp/crew.json'],
      load: async () => (await import('../commands/serve.js')).serve,
    },
    {
      usage: 'status',
      summary: "Print the daemon's status as JSON",
      flags: [
        ['--wait-seconds <seconds>', 'Keep trying to connect for this long'],
        ['--json', 'Changes nothing'],
        ...PLACE,
      ],
      examples: ['crewd status --wait-seconds 5'],
      load: async () => (await import('../commands/status.js')).status,
    },
    {
      usage: 'stop',
      summary: 'Stop the daemon and its workers',
      flags: PLACE,
      examples: ['crewd stop'],
      load: async () => (await import('../commands/stop.js')).stop,
    },
    {
      usage: 'restart',
      runsPlugins: true,
      summary: 'Hand the live workers to a new daemon',
      flags: CLIENT,
      examples: ['crewd restart'],
      load: async () => (await import('../commands/upgrade.js')).restart,
    },
    {
      usage: 'update <package>',
      summary: 'Install a release from an npm spec or a tarball, check it, and restart every daemon on it',
      flags: [JSON_OUTPUT, STATE_DIR],
      examples: ['crewd update ./crewd-0.2.0.tgz'],
      load: async () => (await import('../commands/upgrade.js')).update,
    },
    {
      usage: 'rollback',
      summary: 'Go back to the release before, if it can read the records',
      flags: [JSON_OUTPUT, STATE_DIR],
      examples: ['crewd rollback'],
      load: async () => (await import('../commands/upgrade.js')).rollback,
    },
    {
      usage: 'backup',
      summary: "Write the repository's records to one file, and print its path",
      flags: [['--output <path>', 'The new file (default: one in <state root>/backups)'], ...CLIENT],
      examples: ['crewd backup --output ~/shop.crewbackup'],
      load: async () => (await import('../commands/backup.js')).backup,
    },
    {
      usage: 'restore <file>',
      summary: "Check a backup, and make it this repository's records",
      flags: [['--force', 'Move the records that are there aside'], ...CLIENT],
      examples: ['crewd restore ~/shop.crewbackup'],
      load: async () => (await import('../commands/backup.js')).restore,
    },
    {
      usage: 'clean',
      summary: 'Delete the ended runs that the retention settings no longer keep',
      flags: CLIENT,
      examples: ['crewd clean'],
      load: async () => (await import('../commands/clean.js')).clean,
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
      load: async () => (await import('../commands/audit.js')).exportJournal,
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
      load: async () => (await import('../commands/audit.js')).check,
    },
  ],
};
