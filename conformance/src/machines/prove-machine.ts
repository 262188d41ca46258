import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { messageOf, withinTime } from '@crewd/protocol';
import type { MachineReport } from '@crewd/protocol';
import type { Machine, MachineManifest, MachineRequest } from '@crewd/protocol/plugin';
import { Skip } from '../context/checks.js';
import { scoreScenario } from '../runner/scenario-runner.js';
import { scratchDirectory } from '../sandbox/test-project.js';
import { MACHINE_SCENARIOS } from './scenarios.js';
import type { RunningScript } from './scenarios.js';

import assert from 'node:assert';
type Result = MachineReport['scenarios'][number];

/** Far more than a script of a few lines takes. */
const SCENARIO_MS = 90_000;
const SECRET_VARIABLE = 'CREW_CONFORMANCE_SECRET';

export interface ProveMachineOptions {
  packageName: string;
  version: string;
  manifest: MachineManifest;
  load(): Promise<Machine>;
  /** One of the user's machines, to try if the plugin has no rehearsal. */
  url: string | undefined;
  /** Gives the request that the host would make for a URL, from a caller with these variables. */
  requestFor(url: string, env: Record<string, string>, listed: string[]): MachineRequest;
  /** Runs a script as the host would. */
  start(machine: Machine, request: MachineRequest, script: string): Promise<RunningScript>;
  onResult(result: Result): void;
}

async function twice(call: () => Promise<void> | undefined): Promise<void> {
  await call();
  await call();
}

export async function proveMachine(options: ProveMachineOptions): Promise<MachineReport> {
  const { manifest } = options;
  const [root, secret] = [scratchDirectory(), randomUUID()];
  const [scenarios, started]: [Result[], RunningScript[]] = [[], []];
  const run = async (name: string, attempt: () => Promise<string>): Promise<Result> => {
    const overdue = (): never => assert.fail(`it took over ${SCENARIO_MS / 1000} s`);
    const { downgrades: _none, ...result } = await scoreScenario({ name }, () =>
      withinTime(SCENARIO_MS, attempt(), overdue),
    );
    for (const script of started.splice(0)) script.close();
    scenarios.push(result);
    options.onResult(result);
    return result;
  };
  let target: { machine: Machine; request: MachineRequest; isPrivate: boolean } | undefined;
  const start = async (script: string): Promise<RunningScript> => {
    const running = await options.start(target!.machine, target!.request, script);
    started.push(running);
    return running;
  };
  // Set in this process too, where a plugin could read it.
  process.env[SECRET_VARIABLE] = secret;
  const probe = await run('probe', async () => {
    const [machine, own] = [await options.load(), process.env as Record<string, string>];
    const rehearsed = await machine.rehearsal?.start(root, own).catch((error: unknown) => {
      throw new Skip(`no private machine could be started: ${messageOf(error)}`);
    });
    const url = rehearsed?.url ?? options.url;
    if (url === undefined)
      throw new Skip(`it has no rehearsal: add a machine, then run \`crewd conformance --machine ${manifest.name}\``);
    const listed = Object.fromEntries((rehearsed ? (manifest.variables ?? []) : []).map((name) => [name, secret]));
    const request = options.requestFor(
      url,
      { ...own, ...listed, ...rehearsed?.env },
      Object.keys(rehearsed?.env ?? {}),
    );
    target = {
      machine,
      request: rehearsed ? { ...request, socketPath: `${request.socketPath}${process.pid}` } : request,
      isPrivate: !!rehearsed,
    };
    if (rehearsed) await twice(() => machine.create?.(target!.request));
    const { status } = await (await start('test ! -t 0 && test ! -t 1')).finish();
    assert(status === 0, 'its shell has a terminal');
    return `a shell runs${rehearsed ? ' on a private machine' : ''}, with no terminal`;
  });
  const error = probe.outcome === 'pass' ? undefined : probe.detail;
  for (const scenario of MACHINE_SCENARIOS)
    await run(scenario.name, () =>
      error === undefined ? scenario.run({ start, secret }) : Promise.reject(new Skip(error)),
    );
  if (target?.isPrivate && target.machine.dispose) {
    await run('dispose_twice', async () => {
      await twice(() => target!.machine.dispose!(target!.request));
      return 'a machine that is gone can be given up again';
    });
  }
  if (target?.isPrivate) await target.machine.rehearsal!.stop?.(target.request).catch(() => undefined);
  delete process.env[SECRET_VARIABLE];
  rmSync(root, { recursive: true, force: true, maxRetries: 3 });
  return {
    machine: manifest.name,
    plugin: { name: options.packageName, version: options.version },
    mode: 'live',
    version: null,
    createdAt: new Date().toISOString(),
    scenarios,
    passed: scenarios.every(({ passed }) => passed),
    ...(error !== undefined && { error }),
  };
}
