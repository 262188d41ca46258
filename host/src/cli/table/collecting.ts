import type { CommandGroup } from '../command.js';
import { CLIENT, PLACE } from './shared-flags.js';

export const COLLECTING: CommandGroup = {
  title: 'Collecting their work',
  commands: [
    {
      usage: 'diff <run>',
      summary: 'Print everything that a run did in its workspace, as a patch',
      flags: CLIENT,
      examples: ['crewd diff 3f2a > work.patch'],
      load: async () => (await import('../commands/workspace.js')).diff,
    },
    {
      usage: 'verify <run>',
      summary: 'Run verify.command in a fresh checkout of the files that a run reported on',
      flags: [['--current', 'Of its files as they are now, even if it has filed a report'], ...CLIENT],
      examples: ['crewd verify 3f2a --current'],
      load: async () => (await import('../commands/verify.js')).verify,
    },
    {
      usage: 'merge <run>',
      summary: "Apply a run's work to your checkout's files; a conflict changes nothing",
      flags: [['--force', 'Even if verify.command has not passed on it'], ...CLIENT],
      examples: ['crewd merge 3f2a'],
      load: async () => (await import('../commands/workspace.js')).merge,
    },
    {
      usage: 'release <run>',
      summary: "Remove a run's workspace, after saving what was not merged under refs/crew/",
      flags: CLIENT,
      examples: ['crewd release 3f2a'],
      load: async () => (await import('../commands/workspace.js')).release,
    },
    {
      usage: 'lease release',
      summary: 'Release a workspace by its lease id, with no daemon running',
      flags: [['--lease-id <id>', 'The lease (required)'], ['--yes', 'Release it even though it is active'], ...PLACE],
      examples: ['crewd lease release --lease-id LEASE --yes'],
      load: async () => (await import('../commands/lease.js')).release,
    },
  ],
};
