import type { Command } from '../core/commands/command.js';
import { BACKUP_COMMANDS } from '../features/backup/commands.js';
import { BRANCH_COMMANDS } from '../features/branches/commands.js';
import { BRIEF_COMMANDS } from '../features/briefs/commands.js';
import { COST_COMMANDS } from '../features/cost/commands.js';
import { DASHBOARD_COMMANDS } from '../features/dashboard/commands.js';
import { DOCTOR_COMMANDS } from '../features/doctor/commands.js';
import { INBOX_COMMANDS } from '../features/inbox/commands.js';
import { LANDING_COMMANDS } from '../features/landing/commands.js';
import { MACHINE_COMMANDS, PROXY_COMMANDS } from '../features/machines/commands.js';
import { OVERVIEW_COMMANDS } from '../features/overview/commands.js';
import { PLAN_COMMANDS } from '../features/plans/commands.js';
import { PROJECT_COMMANDS } from '../features/projects/commands.js';
import { RELEASE_COMMANDS } from '../features/releases/commands.js';
import { RETENTION_COMMANDS } from '../features/retention/commands.js';
import { WORKER_TOOL_COMMANDS } from '../features/worker-tools/commands.js';
import { COLLECTING, DECIDING, RUNNING, WATCHING } from './run-commands.js';
import { CONFIGURING, EXTENDING, INTEGRATING, OPERATING } from './setup-commands.js';

export { nameOf } from '../core/commands/command.js';

export interface CommandGroup {
  title: string;
  commands: Command[];
}

/** Every command, as the help lists them. A feature's commands are in its `commands.ts`. */
export const GROUPS: CommandGroup[] = [
  { title: 'Running workers', commands: RUNNING },
  { title: 'Working through a backlog', commands: PLAN_COMMANDS },
  { title: 'Watching them', commands: [...WATCHING, ...OVERVIEW_COMMANDS, ...COST_COMMANDS, ...DASHBOARD_COMMANDS] },
  { title: 'Deciding', commands: [...INBOX_COMMANDS, ...DECIDING] },
  { title: 'Collecting their work', commands: [...LANDING_COMMANDS, ...BRANCH_COMMANDS, ...COLLECTING] },
  { title: 'Tasks and projects', commands: [...BRIEF_COMMANDS, ...PROJECT_COMMANDS] },
  { title: 'Other machines', commands: MACHINE_COMMANDS },
  { title: 'Setting up', commands: [...DOCTOR_COMMANDS, ...CONFIGURING] },
  { title: 'Operating', commands: [...OPERATING, ...RELEASE_COMMANDS, ...BACKUP_COMMANDS, ...RETENTION_COMMANDS] },
  { title: 'Plugins', commands: EXTENDING },
  { title: 'For programs and agents', commands: [...INTEGRATING, ...WORKER_TOOL_COMMANDS, ...PROXY_COMMANDS] },
];

export const COMMANDS: Command[] = GROUPS.flatMap(({ commands }) => commands);
