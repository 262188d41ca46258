import { isFinal, RpcError } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Records } from '../journal/records.js';
import { Launches } from '../launching/launches.js';
import { hashScopeToken } from '../launching/scope-tokens.js';
import type { Scope } from '../rpc/caller.js';
import { isRunning, isSameProcess, lineageOf } from '../system/processes.js';

const REMEDY = 'Only the tools inside a live worker can do this. From elsewhere, connect as leader or operator.';

/** Decides which run a worker's connection speaks for. */
@singleton()
export class Scopes {
  constructor(
    private readonly records: Records,
    private readonly launches: Launches,
  ) {}

  /** The token names the run. It is not enough alone, since whatever the worker starts can read it and pass it on. */
  admit(token: string | undefined, peerPid: number): Scope {
    const refuse = (complaint: string): never => {
      throw new RpcError('invalid_params', `$.auth.scopeToken ${complaint}`, REMEDY);
    };
    if (token === undefined) return refuse('is required for the role workerMcp');
    const scopeHash = hashScopeToken(token);
    const launch = this.launches.live().find((record) => record.scopeHash === scopeHash);
    if (!launch?.process || !this.isLive(launch)) return refuse('is not that of a live worker');
    const { process: worker } = launch;
    const isInside = [...lineageOf(peerPid)].some((above) => isSameProcess(above, worker));
    return isInside
      ? { runId: launch.runId, scopeHash }
      : refuse('belongs to a worker that did not start this process');
  }

  /** Checked on every call, since a connection can outlast its worker. */
  runOf(scope: Scope): Run {
    if (this.isLive(scope)) return this.records.runs.get(scope.runId);
    throw new RpcError('invalid_params', `the worker of run ${scope.runId} has ended, and its token with it`, REMEDY);
  }

  private isLive({ runId, scopeHash }: Pick<Scope, 'runId'> & { scopeHash: string | null }): boolean {
    const launch = this.launches.find(runId);
    if (!launch?.live || !launch.process || launch.scopeHash !== scopeHash) return false;
    return !isFinal(this.records.runs.get(runId).state) && isRunning(launch.process);
  }
}
