import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { CrewError } from '@crewd/protocol';
import type { RunRow } from '@crewd/protocol';
import type { Leadership } from './leadership.js';
import { NO_RUNS, rowDetail, rowLine } from './rows.js';

const REPLAY_TIMEOUT_MS = 30_000;
const MAX_LISTED = 100;

/** Resolves with what to show. */
type Command = (lead: Leadership, argument: string) => Promise<string>;

async function currentRows(lead: Leadership): Promise<RunRow[]> {
  const connection = await lead.runtime.connect();
  connection.close();
  await lead.monitor.reach(connection.session.nextSequence - 1, REPLAY_TIMEOUT_MS);
  return lead.monitor.board.byUrgency();
}

async function findRun(lead: Leadership, prefix: string): Promise<RunRow> {
  if (prefix === '') throw new CrewError("this needs the start of a run's id", '/crew runs lists them.');
  const rows = await currentRows(lead);
  const [named] = rows.filter(({ name }) => name === prefix).toSorted((a, b) => b.firstSeen.localeCompare(a.firstSeen));
  const matches = named ? [named] : rows.filter(({ runId }) => runId.startsWith(prefix.toLowerCase()));
  if (matches.length === 1) return matches[0]!;
  throw new CrewError(
    `${matches.length === 0 ? 'no run has' : 'several runs have'} an id that starts with "${prefix}"`,
    '/crew runs lists them.',
  );
}

async function printed(lead: Leadership, ...args: string[]): Promise<string> {
  const { stdout, stderr } = await lead.runtime.run(...args);
  return (stdout + stderr).trim();
}

/** It has no default: a name that was guessed could be anybody's package. */
export function install(lead: Leadership, spec: string): Promise<string> {
  if (spec === '')
    throw new CrewError('/crew-install needs a release', 'Give the path of its tarball, or an npm spec.');
  return printed(lead, 'update', '--', spec.replace(/^~(?=\/)/, homedir));
}

export const COMMANDS: Record<string, Command> = {
  async health({ client, runtime }) {
    const status = await client.callUntilAnswered('runtime/status', () => ({}));
    return [
      'Crew runtime: running',
      `Protocol: ${status.protocol.major}.${status.protocol.minor} (healthy: ${status.protocolHealthy})`,
      `Project: ${status.projectId}`,
      `Active runs: ${status.activeRuns}`,
      `Schema version: ${status.schemaVersion}`,
      `Uptime: ${status.uptimeSeconds}s`,
      `Binary source: ${status.binarySource}`,
      status.dashboardUrl && `Dashboard: ${status.dashboardUrl}`,
      runtime.versionWarning(),
    ]
      .filter(Boolean)
      .join('\n');
  },

  doctor: (lead) => printed(lead, 'doctor'),
  config: (lead, argument) => printed(lead, 'config', ...(argument || 'print').split(/\s+/)),
  inbox: (lead) => printed(lead, 'inbox'),
  clean: (lead) => printed(lead, 'clean'),
  run: async (lead, prefix) => rowDetail(await findRun(lead, prefix)),
  reopen: async (lead, prefix) => printed(lead, 'reopen', (await findRun(lead, prefix)).runId),

  async runs(lead) {
    const rows = await currentRows(lead);
    const rest = rows.length > MAX_LISTED ? [`… ${rows.length - MAX_LISTED} more; \`crewd runs\` lists them all.`] : [];
    return [...rows.slice(0, MAX_LISTED).map(rowLine), ...rest].join('\n') || NO_RUNS;
  },

  export(lead, file) {
    const { stateRoot, repository } = lead.runtime.paths;
    const fresh = join(stateRoot, `export-${new Date().toISOString().replaceAll(':', '-')}.jsonl`);
    const output = resolve(repository, file.replace(/^~(?=\/)/, homedir) || fresh);
    if (existsSync(output)) throw new CrewError(`${output} already exists`, 'Name another file.');
    return printed(lead, 'audit', 'export', `--output=${output}`);
  },

  async attach(lead, prefix) {
    const { runId } = await findRun(lead, prefix);
    return `omp has this terminal. In another, run this; Ctrl-] detaches:\n${lead.runtime.commandLine('attach', runId)}`;
  },
};
