import { CrewError } from '@crewd/protocol';
import { displaysIn, loadDisplay } from '../../plugins/plugin-loader.js';
import { callerEnv } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { readLocalPlugins } from '../local-plugins.js';

export async function probe(invocation: Invocation): Promise<void> {
  const {
    paths,
    args: [backend],
  } = invocation;
  const displays = displaysIn(readLocalPlugins(paths).catalog);
  const plugin = displays.find(({ manifest }) => manifest.name === backend);
  if (!plugin) {
    const names = displays.map(({ manifest }) => manifest.name).join(', ');
    throw new CrewError(`no display named "${backend}" is installed`, `Use one of ${names}.`);
  }
  const found = await (await loadDisplay(plugin)).probe({ env: callerEnv() });
  const report = { backend, active: false, version: null, dimensions: null, reason: null, ...found };
  const { available, active, version, dimensions, reason } = report;
  const size = dimensions && `${dimensions.columns}x${dimensions.rows}`;
  const fields = Object.entries({ backend, available, active, version, dimensions: size, reason });
  invocation.report(report, fields.flatMap(([name, value]) => (value === null ? [] : `${name}: ${value}`)).join('\n'));
}
