import { CLIENT, JSON_OUTPUT, STATE_DIR } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';

export { forward } from './forwarding.js';

export const RELEASE_COMMANDS: Command[] = [
  {
    usage: 'restart',
    runsPlugins: true,
    summary: 'Hand the live workers to a new daemon',
    flags: CLIENT,
    examples: ['crewd restart'],
    load: async () => (await import('./actions.js')).restart,
  },
  {
    usage: 'update <package>',
    summary: 'Install a release from an npm spec or a tarball, check it, and restart every daemon on it',
    flags: [JSON_OUTPUT, STATE_DIR],
    examples: ['crewd update ./crewd-0.2.0.tgz'],
    load: async () => (await import('./actions.js')).update,
  },
  {
    usage: 'rollback',
    summary: 'Go back to the release before, if it can read the records',
    flags: [JSON_OUTPUT, STATE_DIR],
    examples: ['crewd rollback'],
    load: async () => (await import('./actions.js')).rollback,
  },
];
