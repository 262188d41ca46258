import { CrewError } from '@crewd/protocol';
import { withDaemon } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { readLocalPlugins } from '../local-plugins.js';

export async function dashboard(invocation: Invocation): Promise<void> {
  const { dashboardUrl: url } = await withDaemon(invocation, (client) => client.call('runtime/status', {}));
  if (url !== null) return invocation.report({ url }, url);
  const { enabled, port } = readLocalPlugins(invocation.paths).settings.config.dashboard;
  if (!enabled) {
    const remedy = 'Put "dashboard": { "enabled": true } in ~/.omp/crew.json or .omp/crew.json, and run this again.';
    throw new CrewError('the dashboard is off', remedy);
  }
  throw new CrewError(
    `the daemon serves no dashboard: port ${port} is taken, or it was started with other config files`,
    `Set dashboard.port to another, or to 0 for any free one, and run this again. See ${invocation.paths.log}.`,
  );
}
