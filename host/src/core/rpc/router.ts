import { CrewError, messageOf, RpcError } from '@crewd/protocol';
import type { MethodName, Params, Result, Role } from '@crewd/protocol';
import { findProblem } from '@crewd/protocol/validate';
import { JSONRPCServer } from 'json-rpc-2.0';
import type { JSONRPCRequest, JSONRPCResponse } from 'json-rpc-2.0';
import { remedyOf } from '../../system/remedies.js';
import { service } from '../../system/injection.js';
import { Log } from '../journal/log.js';
import { Redactor } from '../journal/redactor.js';
import type { Caller } from './actor.js';
import type { Connection } from './connection.js';
import { errorResponse } from './envelope.js';
import { References } from './references.js';

const ROLES_WITH_ACCESS = {
  read: ['leader', 'operator', 'display'],
  lead: ['leader', 'operator'],
  work: ['workerMcp'],
} satisfies Record<string, Role[]>;

type Handler<Method extends MethodName, Context> = (
  params: Params<Method>,
  context: Context,
) => Result<Method> | Promise<Result<Method>>;

interface Route {
  roles: Role[];
  handler: Handler<MethodName, Caller>;
  onlyWaits?: (params: never) => boolean;
}

function restarting(): RpcError {
  return new RpcError('restarting', 'the daemon is restarting', 'Connect again, and repeat the call.');
}

/** Takes a request through the checks that every method shares, to its handler. */
@service()
export class Router {
  private readonly server = new JSONRPCServer<Connection>({ errorListener: () => undefined });
  private readonly routes = new Map<string, Route>();
  private readonly inFlight = new Set<PromiseLike<unknown>>();
  private isDraining: boolean = false;
  private isDrained: boolean = false;

  constructor(
    private readonly redactor: Redactor,
    private readonly log: Log,
    private readonly references: References,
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

  /**
   * Adds a method. `onlyWaits` picks out the calls that may last for hours and change nothing, which a restart does not
   * wait for.
   */
  add<Method extends MethodName>(
    method: Method,
    access: keyof typeof ROLES_WITH_ACCESS,
    handler: Handler<Method, Caller>,
    onlyWaits?: (params: Params<Method>) => boolean,
  ): void {
    const route: Route = { roles: ROLES_WITH_ACCESS[access], handler, onlyWaits };
    this.routes.set(method, route);
    this.server.addMethod(method, (params: Params<Method>, { caller }: Connection) => route.handler(params, caller!));
  }

  /** Puts a handler in front of a method that an earlier service has added. */
  wrap<Method extends MethodName>(
    method: Method,
    handler: (params: Params<Method>, caller: Caller, next: () => Promise<Result<Method>>) => Promise<Result<Method>>,
  ): void {
    const route = this.routes.get(method)!;
    const inner = route.handler as Handler<Method, Caller>;
    route.handler = (params, caller) =>
      handler(params as Params<Method>, caller, async () => inner(params as Params<Method>, caller));
  }

  methodsFor(role: Role): string[] {
    return [...this.routes].filter(([, { roles }]) => roles.includes(role)).map(([method]) => method);
  }

  /** Calls a method from inside the daemon, with the checks and the errors that a client gets. */
  async call<Method extends MethodName>(
    caller: Caller,
    method: Method,
    params: Params<Method>,
  ): Promise<Result<Method>> {
    try {
      this.admit({ method, params }, caller);
      return (await this.routes.get(method)!.handler(params, caller)) as Result<Method>;
    } catch (error) {
      throw this.explain(error);
    }
  }

  dispatch(request: JSONRPCRequest, connection: Connection): PromiseLike<JSONRPCResponse | null> {
    const reply = this.server.receive(request, connection);
    if (!this.routes.get(request.method)?.onlyWaits?.(request.params as never)) {
      this.inFlight.add(reply);
      void reply.then(() => this.inFlight.delete(reply));
    }
    return reply;
  }

  /** Refuses new requests, and resolves once those in progress are answered. */
  async drain(): Promise<void> {
    this.isDraining = true;
    await Promise.all(this.inFlight);
    this.isDrained = true;
  }

  /** The error to send for unanswered requests, when all of them are safe to repeat with the next daemon. */
  refusalOfUnanswered(): RpcError | undefined {
    return this.isDrained ? restarting() : undefined;
  }

  private admit({ method, params }: Pick<JSONRPCRequest, 'method' | 'params'>, caller: Caller | undefined): void {
    if (this.isDraining) throw restarting();
    if (method !== 'initialize') {
      if (!caller)
        throw new RpcError('not_initialized', 'this connection is not initialized', 'Call initialize first.');
      const roles = this.routes.get(method)?.roles;
      if (!roles?.includes(caller.role)) {
        const cause = roles ? `the role ${caller.role} may not call ${method}` : `there is no method "${method}"`;
        throw new RpcError(
          roles ? 'role_not_allowed' : 'method_not_found',
          cause,
          'The methods are listed by `crewd schema`, and by initialize.',
        );
      }
    }
    if (caller && caller.role !== 'workerMcp') this.references.resolveIn(params);
    const problem = findProblem(method as MethodName, params);
    if (problem) {
      const remedy = `See the params of ${method} in \`crewd schema\`.`;
      throw new RpcError('bad_params', problem.message, remedy, { path: problem.path });
    }
  }

  /** Turns any error into a redacted `RpcError`. An error may quote what a caller or a vendor said. */
  private explain(error: unknown): RpcError {
    const { reason, ...details } = error instanceof RpcError ? error.data : { reason: 'internal_error' as const };
    if (!(error instanceof CrewError)) this.log.failure('request_failed', error);
    const remedy = remedyOf(error) ?? 'See runtime.log in the state directory.';
    const safeDetails = Object.entries(details).map(([key, value]): [string, unknown] => [
      key,
      key === 'path' ? this.redactor.detail(value as string) : value,
    ]);
    const message = this.redactor.errorText(messageOf(error));
    return new RpcError(reason, message, this.redactor.errorText(remedy), Object.fromEntries(safeDetails));
  }
}
