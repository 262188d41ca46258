import { CrewError } from '@crewd/protocol';
import { CLIENT, REPOSITORY_FLAGS } from '../../core/commands/command.js';
import type { Command } from '../../core/commands/command.js';
import { withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';

async function dashboard(invocation: Invocation): Promise<void> {
  const { dashboardUrl: url } = await withDaemon(invocation, (client) => client.call('runtime/status', {}));
  if (url !== null) return invocation.report({ url }, url);
  const { readLocalPlugins } = await import('../../core/commands/local-plugins.js');
  const { config, untrusted } = readLocalPlugins(invocation.paths).settings;
  const { enabled, port } = config.dashboard;
  const skipped = untrusted('$.dashboard.enabled');
  if (skipped) {
    const remedy = "Your own config turns it off. Change that, or allow the project's with `crewd config trust`.";
    throw new CrewError(`the dashboard is off, because ${skipped}`, remedy, { code: 'config_untrusted' });
  }
  if (!enabled) {
    const remedy = 'Put "dashboard": { "enabled": true } in ~/.omp/crew.json or .omp/crew.json, and run this again.';
    throw new CrewError('the dashboard is off', remedy, { code: 'not_configured' });
  }
  throw new CrewError(
    `the daemon serves no dashboard: port ${port} is taken, or it was started with other config files`,
    `Set dashboard.port to another, or to 0 for any free one, and run this again. See ${invocation.paths.log}.`,
  );
}

export const DASHBOARD_COMMANDS: Command[] = [
  {
    usage: 'ui',
    summary: 'Serve a page on which you follow and steer the runs of every repository',
    flags: [['--port <port>', 'Listen on that port of 127.0.0.1 (default: any free one)'], ...CLIENT],
    examples: ['crewd ui'],
    load: async () => (await import('./ui-command.js')).ui,
  },
  {
    usage: 'dashboard',
    summary: "Print the link to the repository's dashboard, or say how to turn it on",
    flags: [['--json', 'Print it as JSON'], ...REPOSITORY_FLAGS],
    examples: ['crewd dashboard'],
    load: () => dashboard,
  },
];
