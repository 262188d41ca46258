import { CrewError, messageOf, RpcError } from '@crewd/protocol';
import type { MethodName, Params, Result, Role } from '@crewd/protocol';
import { findProblem } from '@crewd/protocol/validate';
import { JSONRPCServer } from 'json-rpc-2.0';
import type { JSONRPCRequest, JSONRPCResponse } from 'json-rpc-2.0';
import { singleton } from 'tsyringe';
import { Log } from '../journal/log.js';
import { Redactor } from '../journal/redactor.js';
import { remedyOf } from '../system/faults.js';
import type { Caller } from './caller.js';
import type { Connection } from './connection.js';
import { errorResponse } from './envelope.js';

const ROLES_WITH_ACCESS = {
  read: ['leader', 'operator', 'display'],
  lead: ['leader', 'operator'],
  work: ['workerMcp'],
} satisfies Record<string, Role[]>;

type Handler<Method extends MethodName, Context> = (
  params: Params<Method>,
  context: Context,
) => Result<Method> | Promise<Result<Method>>;

/** It may wait for hours, and changes nothing by being asked again of the next daemon. */
function onlyWaits({ method, params }: JSONRPCRequest): boolean {
  if (method === 'workspace/verify') return (params as Params<typeof method> | undefined)?.verificationId !== undefined;
  return method === 'run/wait';
}

function restarting(): RpcError {
  return new RpcError('restarting', 'the daemon is restarting', 'Connect again, and repeat the call.');
}

/** A class that serves some methods. */
export interface Methods {
  register(router: Router): void;
}

/** Takes a request through the checks that every method shares, to its handler. */
@singleton()
export class Router {
  private readonly server = new JSONRPCServer<Connection>({ errorListener: () => undefined });
  private readonly roles = new Map<string, Role[]>();
  private readonly inFlight = new Set<PromiseLike<unknown>>();
  private isDraining: boolean = false;
  private isDrained: boolean = false;

  constructor(
    private readonly redactor: Redactor,
    private readonly log: Log,
  ) {
    this.server.mapErrorToJSONRPCErrorResponse = (id, error) => errorResponse(id, this.explain(error));
    this.server.applyMiddleware((next, request, connection) => {
      this.admit(request, connection.caller);
      return next(request, connection);
    });
  }

  onInitialize(handler: Handler<'initialize', Connection>): void {
    this.server.addMethod('initialize', handler);
  }

  add<Method extends MethodName>(
    method: Method,
    access: keyof typeof ROLES_WITH_ACCESS,
    handler: Handler<Method, Caller>,
  ): void {
    this.roles.set(method, ROLES_WITH_ACCESS[access]);
    this.server.addMethod(method, (params: Params<Method>, { caller }: Connection) => handler(params, caller!));
  }

  methodsFor(role: Role): string[] {
    return [...this.roles].filter(([, roles]) => roles.includes(role)).map(([method]) => method);
  }

  dispatch(request: JSONRPCRequest, connection: Connection): PromiseLike<JSONRPCResponse | null> {
    const reply = this.server.receive(request, connection);
    if (!onlyWaits(request)) {
      this.inFlight.add(reply);
      void reply.then(() => this.inFlight.delete(reply));
    }
    return reply;
  }

  /** Turns new requests away untouched, and resolves once those that have begun are answered. */
  async drain(): Promise<void> {
    this.isDraining = true;
    await Promise.all(this.inFlight);
    this.isDrained = true;
  }

  /** What holds for every request that has no answer yet, if the next daemon can safely be asked them all. */
  refusalOfUnanswered(): RpcError | undefined {
    return this.isDrained ? restarting() : undefined;
  }

  private admit({ method, params }: JSONRPCRequest, caller: Caller | undefined): void {
    if (this.isDraining) throw restarting();
    if (method !== 'initialize') {
      if (!caller)
        throw new RpcError('not_initialized', 'this connection is not initialized', 'Call initialize first.');
      const roles = this.roles.get(method);
      if (!roles?.includes(caller.role)) {
        const cause = roles ? `the role ${caller.role} may not call ${method}` : `there is no method "${method}"`;
        throw new RpcError('method_not_found', cause, 'The methods are listed by `crewd schema`, and by initialize.');
      }
    }
    const problem = findProblem(method as MethodName, params);
    if (problem) {
      const remedy = `See the params of ${method} in \`crewd schema\`.`;
      throw new RpcError('invalid_params', problem.message, remedy, { path: problem.path });
    }
  }

  /** An error may quote what a caller or a vendor said, so it is redacted like anything else that leaves. */
  private explain(error: unknown): RpcError {
    const { reason, ...details } = error instanceof RpcError ? error.data : { reason: 'internal_error' as const };
    if (!(error instanceof CrewError)) this.log.failure('request_failed', error);
    const remedy = remedyOf(error) ?? 'See runtime.log in the state directory.';
    const safeDetails = Object.entries(details).map(([key, value]): [string, unknown] => [
      key,
      key === 'path' ? this.redactor.detail(value as string) : value,
    ]);
    const message = this.redactor.detail(messageOf(error));
    return new RpcError(reason, message, this.redactor.detail(remedy), Object.fromEntries(safeDetails));
  }
}
