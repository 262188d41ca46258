import { ageOf, ANY, CrewError, LOCAL, RpcError, runtimePathsOf, userLayerPath } from '@crewd/protocol';
import type { MachineConfig, Run } from '@crewd/protocol';
import { findProblem } from '@crewd/protocol/validate';
import { Invocation } from '../../core/commands/invocation.js';
import { hanging, oneLine, table, tell } from '../../core/commands/output.js';
import { setInLayer } from '../../core/config/layer-edit.js';
import { loadSettings } from '../../core/config/settings.js';
import type { Settings } from '../../core/config/settings.js';
import { readEveryJournal } from '../../core/journal/all-repositories.js';
import { readCatalog } from '../../core/plugins/catalog.js';
import { PluginError } from '../../core/plugins/plugin-guard.js';
import { INSTALLATION } from '../../system/installation.js';
import { shortId } from '../../system/text.js';
import { installOn } from './installing.js';
import { checkCrew, checkPrograms } from './readiness.js';
import type { Finding } from './readiness.js';
import { machineNamed, Route } from './route.js';
import { REMOTE_WORKSPACES } from './tables.js';

function userLayer(): string {
  const file = userLayerPath(process.env);
  if (file !== undefined) return file;
  throw new CrewError('machines are kept in your own config, and HOME is not set', 'Set HOME.', {
    code: 'not_configured',
  });
}

/** Reads the user's layer alone. Machines belong to no repository. */
function readOwn({ stateRoot }: Invocation): Settings {
  return loadSettings(runtimePathsOf(stateRoot, stateRoot), [userLayer()]);
}

function routeTo(invocation: Invocation, name: string, config: MachineConfig): Promise<Route> {
  const catalog = readCatalog(readOwn(invocation).pluginSources);
  return Route.to(name, config, catalog, { stateRoot: invocation.stateRoot, env: process.env });
}

/** Checks a machine whose link works, and installs Crew there if that is asked for. */
async function report(invocation: Invocation, given: Route, programs: Finding[], opening: string[]): Promise<number> {
  let route = given;
  if (invocation.has('--install') && programs.every(({ isOk }) => isOk)) {
    tell(`installing Crew ${INSTALLATION.version} on ${route.name}`, 'dim');
    const crewd = await installOn(route);
    setInLayer(userLayer(), ['machines', route.name, 'crewd'], crewd);
    route = await routeTo(invocation, route.name, { ...route.config, crewd });
  }
  const checks = [...programs, ...(await checkCrew(route))];
  const {
    name,
    config: { url },
  } = route;
  const lines = checks.flatMap(({ name: what, isOk, detail, remedy }) => [
    `${isOk ? 'ok  ' : 'FAIL'}  ${oneLine(`${what}: ${detail}`, Infinity)}`,
    ...(remedy === undefined ? [] : [`      ${hanging(remedy, 6)}`]),
  ]);
  const [isReady, wording] = [checks.every(({ isOk }) => isOk), [...opening, ...lines].join('\n')];
  if (!isReady) {
    const error = new RpcError(
      'not_configured',
      `${name} cannot run workers yet`,
      `Mend that, then run \`crewd machine check ${name}\`.`,
    );
    return invocation.reportFailure({ name, url, isReady, checks }, error, wording);
  }
  invocation.report(
    { name, url, isReady, checks },
    `${wording}\n\`crewd run ADAPTER TEXT --on ${name}\` runs a worker there.`,
  );
  return 0;
}

export async function add(invocation: Invocation): Promise<number> {
  const [name, url] = invocation.args as [string, string];
  const [crewd, env] = [invocation.text('--crewd'), invocation.list('--env')];
  if (crewd !== undefined && invocation.has('--install'))
    throw invocation.misuse('give --crewd or --install, not both');
  if (name === LOCAL || name === ANY || findProblem('ConfigLayer', { machines: { [name]: { url: '-' } } }))
    throw invocation.misuse(
      `the name must be up to 40 letters and digits, joined by "-", "_" or ".", and not ${LOCAL} or ${ANY}`,
    );
  const { machines } = readOwn(invocation).config;
  const known = Object.hasOwn(machines, name) ? machines[name] : undefined;
  if (known && known.url !== url)
    throw new RpcError(
      'already_set',
      `there already is a machine named ${name}, at another URL`,
      `\`crewd machine remove ${name}\` frees the name.`,
    );
  const config = { ...known, url, ...(crewd && { crewd }), ...(env.length > 0 && { env }) };
  const problem = findProblem('ConfigLayer', { machines: { ...machines, [name]: config } });
  if (problem) throw invocation.misuse(problem.message);
  const route = await routeTo(invocation, name, config);
  await route.machine
    .create?.(route.request)
    .catch((error: unknown) => Promise.reject(new PluginError(route.plugin, 'create', error)));
  const programs = await checkPrograms(route);
  setInLayer(userLayer(), ['machines', name], config);
  return report(invocation, route, programs, [`added ${name} to ${userLayer()}`]);
}

export async function check(invocation: Invocation): Promise<number> {
  const name = invocation.args[0]!;
  const route = await routeTo(invocation, name, machineNamed(readOwn(invocation).config, name));
  return report(invocation, route, await checkPrograms(route), []);
}

/** The runs that are open on a machine or have a workspace there, as last journaled. */
function runsOnMachines(stateRoot: string): (Run & { repository: string })[] {
  const { items } = readEveryJournal(stateRoot, (records) => {
    const withWorkspace = records
      .table(REMOTE_WORKSPACES)
      .all()
      .flatMap(
        ({ leaseId, machine }) => records.runs.all({ leaseId }).findLast((run) => run.machine === machine) ?? [],
      );
    return [...new Map([...withWorkspace, ...records.openRuns()].map((run) => [run.runId, run])).values()];
  });
  return items;
}

export function list(invocation: Invocation): void {
  const runs = runsOnMachines(invocation.stateRoot);
  const machines = Object.entries(readOwn(invocation).config.machines).map(([name, { url }]) => {
    const open = runs.filter(({ machine, completedAt }) => machine === name && completedAt === null);
    return { name, url, openRuns: open.length, unreachable: open.find((run) => run.unreachable)?.unreachable ?? null };
  });
  const rows = machines.map(({ name, url, openRuns, unreachable: lost }) => [
    name,
    `${openRuns}${lost ? `, unreachable for ${ageOf(lost.since)}` : ''}`,
    oneLine(url, Infinity),
  ]);
  const none = 'No machines yet. Add one with `crewd machine add NAME URL`.';
  invocation.report({ machines }, rows.length > 0 ? table([['NAME', 'OPEN RUNS', 'URL'], ...rows]) : none);
}

export async function remove(invocation: Invocation): Promise<void> {
  const name = invocation.args[0]!;
  const config = machineNamed(readOwn(invocation).config, name);
  const [run] = invocation.has('--force')
    ? []
    : runsOnMachines(invocation.stateRoot).filter(({ machine }) => machine === name);
  if (run) {
    const cause = `run ${shortId(run.runId)} of ${run.repository} is open on ${name}, or has a workspace there`;
    throw new RpcError(
      'workspace_in_use',
      cause,
      'Finish and release it while the machine can be reached, or pass --force.',
    );
  }
  // A machine whose plugin is gone can still be forgotten.
  const route = await routeTo(invocation, name, config).catch(() => undefined);
  await route?.machine
    .dispose?.(route.request)
    .catch((error: unknown) => Promise.reject(new PluginError(route.plugin, 'dispose', error)));
  setInLayer(userLayer(), ['machines', name], undefined);
  invocation.report(
    { name, url: config.url },
    `removed ${name}${route?.machine.dispose ? '' : "; Crew's files there stay"}`,
  );
}
