import { isFinal, RpcError } from '@crewd/protocol';
import type { Run } from '@crewd/protocol';
import { hashScopeToken } from '../../system/hashes.js';
import { service } from '../../system/injection.js';
import { isRunning, isSameProcess, processAndAncestors } from '../../system/processes.js';
import { Records } from '../journal/records.js';
import type { Scope } from '../rpc/actor.js';
import { Launches } from './launches.js';

const REMEDY = 'Only the tools inside a live worker can do this. From elsewhere, connect as leader or operator.';

/** Decides which run a worker's connection speaks for. */
@service()
export class Scopes {
  constructor(
    private readonly records: Records,
    private readonly launches: Launches,
  ) {}

  /**
   * Gives the scope of a token, if the peer is a process inside that worker. The token alone is not enough, since
   * whatever the worker starts can pass it on.
   */
  admit(token: string | undefined, peerPid: number): Scope {
    const refuse = (problem: string): never => {
      throw new RpcError('bad_token', `$.auth.scopeToken ${problem}`, REMEDY);
    };
    if (token === undefined) return refuse('is required for the role workerMcp');
    const scopeHash = hashScopeToken(token);
    const launch = this.launches.live().find((record) => record.scopeHash === scopeHash);
    if (!launch?.process || !this.isLive(launch)) return refuse('is not that of a live worker');
    const { process: worker } = launch;
    const isInside = [...processAndAncestors(peerPid)].some((above) => isSameProcess(above, worker));
    return isInside
      ? { runId: launch.runId, scopeHash }
      : refuse('belongs to a worker that did not start this process');
  }

  /**
   * Gives a scope's run, if its worker is still live. Every call checks this, since a connection can outlast its
   * worker.
   */
  runOf(scope: Scope): Run {
    if (this.isLive(scope)) return this.records.runs.get(scope.runId);
    throw new RpcError('bad_token', `the worker of run ${scope.runId} has ended, and its token with it`, REMEDY);
  }

  private isLive({ runId, scopeHash }: Pick<Scope, 'runId'> & { scopeHash: string | null }): boolean {
    const launch = this.launches.find(runId);
    if (!launch?.live || !launch.process || launch.scopeHash !== scopeHash) return false;
    return !isFinal(this.records.runs.get(runId).state) && isRunning(launch.process);
  }
}
