import { CLIENT, PANE } from '../../core/commands/command.js';
import type { Command, Flag } from '../../core/commands/command.js';

const DETACH: Flag = ['--detach', 'Start it, without waiting'];

export const PLAN_COMMANDS: Command[] = [
  {
    usage: 'plan run <file>',
    summary: 'Have the tasks of a YAML or JSON file done, reviewed, checked and committed to a branch',
    flags: [DETACH, ['--dry-run', 'Only check the plan, and show the order of its tasks'], ...PANE, ...CLIENT],
    examples: ['crewd plan run backlog.yaml --dry-run', 'crewd plan run backlog.yaml'],
    load: async () => (await import('./plan-commands.js')).run,
  },
  {
    usage: 'plan status [name]',
    summary: "Show a plan's tasks and what needs you, or list the plans",
    flags: CLIENT,
    examples: ['crewd plan status backlog'],
    load: async () => (await import('./plan-commands.js')).status,
  },
  {
    usage: 'plan resume [name]',
    summary: 'Go on with a plan, and try its stopped tasks again; with no name, with all plans and runs that are held',
    flags: [['--max-cost-usd <dollars>', 'Set its budget'], DETACH, ...CLIENT],
    examples: ['crewd plan resume backlog --max-cost-usd 40'],
    load: async () => (await import('./plan-commands.js')).resume,
  },
  {
    usage: 'plan cancel <name> [...tasks]',
    summary: 'Stop a plan, or some of its tasks; their work is kept',
    flags: CLIENT,
    examples: ['crewd plan cancel backlog parser'],
    load: async () => (await import('./plan-commands.js')).cancel,
  },
  {
    usage: 'plan schema',
    summary: 'Print the JSON Schema of a plan, for your editor',
    flags: [],
    examples: ['crewd plan schema > crew-plan.schema.json'],
    load: async () => (await import('./plan-commands.js')).schema,
  },
  {
    usage: 'compare <task>',
    summary: "Set a task's candidates side by side: answer, size, check, cost and time",
    flags: CLIENT,
    examples: ['crewd compare parser'],
    load: async () => (await import('./compare-commands.js')).compare,
  },
  {
    usage: 'pick <run>',
    summary: "Choose one of a task's candidates; the others end, and their work is saved",
    flags: CLIENT,
    examples: ['crewd pick 3f2a'],
    load: async () => (await import('./compare-commands.js')).pick,
  },
];
