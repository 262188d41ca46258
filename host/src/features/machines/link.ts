import { setMaxListeners } from 'node:events';
import { Duplex } from 'node:stream';
import { CrewClient, ERRORS, LINK_VERSION, messageOf, RpcError, shellQuote } from '@crewd/protocol';
import type { MethodName, Params, RepositorySettings, Result } from '@crewd/protocol';
import type { findLinkProblem } from '@crewd/protocol/validate-link';
import { credentialsFor } from '../../core/commands/daemon-client.js';
import { Clock } from '../../system/clock.js';
import { Semaphore } from '../../system/concurrency.js';
import { Route, unreachable } from './route.js';
import type { Shell } from './shell.js';
const PING_MS = 5_000;
/** Long enough for a ping that waits behind a transfer. */
const SILENCE_MS = 30_000;
/** How many pings pass, with no other call, before a link is closed. */
const IDLE_PINGS = 12;
/** The errors with which a daemon that is going away refuses a call. */
const LEAVING = ['restarting', 'daemon_stopping'];

export type LinkMethod = Extract<MethodName, `link/${string}`>;

export function isUnreachable(error: unknown): boolean {
  return error instanceof RpcError && error.data.code === 'machine_unreachable';
}

export function otherRelease(name: string, cause: string): RpcError {
  return unreachable(name, cause, `\`crewd machine check ${name} --install\` installs this release there.`);
}

/** What tells a machine's daemon which repository it serves. */
export interface Origin {
  id: string;
  repositoryName: string;
  objectFormat: string;
}

/** One connection to the daemon on a machine. Nothing that it answers is used unchecked. */
export class Link {
  description!: Result<'link/hello'>;
  /** Commits that the machine is known to have, with their history. */
  readonly held = new Set<string>();
  /** Packs go there one at a time, so that several starts do not each send the same history. */
  readonly sending = new Semaphore(1);
  private readonly closer = new AbortController();
  private callsInFlight: number = 0;
  private idlePings: number = 0;

  private constructor(
    readonly route: Route,
    private readonly client: CrewClient,
    readonly findProblem: typeof findLinkProblem,
    private readonly clock: Clock,
  ) {
    setMaxListeners(0, this.closer.signal);
    void client.closed.then(() => this.close());
  }

  static async open(
    route: Route,
    origin: Origin & { settings: RepositorySettings },
    clock: Clock,
    signal: AbortSignal,
  ): Promise<Link> {
    const { name, crewd } = route;
    const flags = [
      `--origin=${origin.id}`,
      `--name=${origin.repositoryName}`,
      `--object-format=${origin.objectFormat}`,
    ];
    const script = `${crewd} proxy ${flags.map(shellQuote).join(' ')} || echo "Crew there: $(${crewd} --version 2>/dev/null || echo none)" >&2`;
    const [shell, validation] = await Promise.all([
      route.open(script, signal),
      import('@crewd/protocol/validate-link'),
    ]);
    const stream = Duplex.from({ readable: shell.output, writable: shell.input });
    stream.once('end', () => stream.destroy()).once('close', () => shell.close());
    const client = await CrewClient.over(stream, credentialsFor('operator')).catch(async (error: unknown) => {
      const { errors } = await shell.ended;
      throw unreachable(name, errors || messageOf(error));
    });
    const link = new Link(route, client, validation.findLinkProblem, clock);
    link.keepAlive();
    try {
      link.description = await link.call('link/hello', { settings: origin.settings });
      const { linkVersion, latest } = link.description;
      if (latest !== null) link.held.add(latest);
      if (linkVersion === LINK_VERSION) return link;
      throw otherRelease(name, `its Crew has link version ${linkVersion}, and this one has ${LINK_VERSION}`);
    } catch (error) {
      link.close();
      throw error;
    }
  }

  get name(): string {
    return this.route.name;
  }

  get closed(): AbortSignal {
    return this.closer.signal;
  }

  async call<Method extends LinkMethod>(method: Method, params: Params<Method>): Promise<Result<Method>> {
    this.callsInFlight++;
    this.idlePings = 0;
    const result = await this.client
      .call(method, params)
      .catch((error: unknown) => Promise.reject(this.explain(error)))
      .finally(() => this.callsInFlight--);
    this.requireValid(method, result);
    return result;
  }

  requireValid(name: Parameters<typeof findLinkProblem>[0], value: unknown): void {
    const problem = this.findProblem(name, value);
    if (problem) throw unreachable(this.name, `it sent a malformed ${name}: ${problem.message}`);
  }

  /** Runs a script in the machine's copy of the repository. It ends with this link. */
  shell(script: string, signal?: AbortSignal): Promise<Shell> {
    const ending = signal ? AbortSignal.any([signal, this.closed]) : this.closed;
    return this.route.open(`cd ${shellQuote(this.description.repository)} || exit\n${script}`, ending);
  }

  close(): void {
    this.closer.abort(unreachable(this.name, 'the link was lost'));
    this.client.close();
  }

  private explain(error: unknown): RpcError {
    if (error instanceof RpcError && !LEAVING.includes(error.data.code)) {
      const code = Object.hasOwn(ERRORS, error.data.code) ? error.data.code : 'internal_error';
      return new RpcError(code, `on ${this.name}: ${error.message}`, `On ${this.name}: ${error.remedy}`);
    }
    this.close();
    return this.closed.reason as RpcError;
  }

  private keepAlive(): void {
    const ping = async (): Promise<void> => {
      if (this.callsInFlight === 0 && ++this.idlePings > IDLE_PINGS) return this.close();
      const answered = new AbortController();
      await this.clock.waitAtMost(
        SILENCE_MS,
        this.client.call('link/ping', {}).then(
          () => answered.abort(),
          () => undefined,
        ),
      );
      return answered.signal.aborted ? this.keepAlive() : this.close();
    };
    if (!this.closed.aborted) this.clock.after(PING_MS, () => void ping()).unref();
  }
}
