import { resolve } from 'node:path';
import { CrewError, LIMITS, resolveRuntimePaths, resolveStateRoot, RpcError } from '@crewd/protocol';
import type { Params, RuntimePaths } from '@crewd/protocol';
import type { Resolve } from '../../system/injection.js';
import type { Feature } from '../feature.js';
import { errorJson, print, printJson, tell } from './output.js';

/** A prefix that stops cac from turning `007` into 7 and `''` into 0. No real argument can hold this character. */
const SHIELD = '\0';

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3_600, d: 86_400, w: 604_800 };

/** Shields every value among a command's arguments. After `--`, everything is a value. */
export function shieldValues(args: string[]): string[] {
  const end = args.includes('--') ? args.indexOf('--') : args.length;
  const shield = (arg: string): string => {
    if (/^--[\w-]+=/.test(arg)) return arg.replace('=', `=${SHIELD}`);
    return /^--?[A-Za-z][\w-]*$/.test(arg) ? arg : SHIELD + arg;
  };
  return [...args.slice(0, end).map(shield), ...args.slice(end + 1).map((arg) => SHIELD + arg)];
}

function unshield(value: unknown): string {
  return String(value).replace(SHIELD, '');
}

/** What a command can ask of the whole host. The command line supplies it, since core knows no feature. */
export interface Host {
  /** The directory of the project that `--project` names. */
  projectPath(stateRoot: string, name: string): string;
  features(): Promise<Feature[]>;
  /** Gives the services, to change the records with no daemon. The caller must hold the repository's lock. */
  composeOffline(paths: RuntimePaths): Promise<Resolve>;
}

/** One command's arguments and flags, each checked as it is read. Flags are named as they are typed. */
export class Invocation {
  readonly args: string[];

  constructor(
    private readonly command: string,
    args: readonly string[],
    private readonly options: Record<string, unknown>,
    readonly host: Host,
  ) {
    this.args = args.map(unshield);
  }

  get stateRoot(): string {
    return resolve(this.text('--state-dir') ?? resolveStateRoot(process.env));
  }

  get paths(): RuntimePaths {
    const [repository, project] = [this.text('--repo'), this.text('--project')];
    if (project === undefined) return resolveRuntimePaths(this.stateRoot, repository ?? '.');
    if (repository !== undefined) throw this.misuse('give --repo or --project, not both');
    return resolveRuntimePaths(this.stateRoot, this.host.projectPath(this.stateRoot, project));
  }

  /** Whether the command applies to every repository under the state root. */
  get coversAll(): boolean {
    const other = ['--repo', '--project'].find((flag) => this.has(flag));
    if (this.has('--all') && other) throw this.misuse(`give --all or ${other}, not both`);
    return this.has('--all');
  }

  get displayPreference(): Params<'run/start'>['displayPreference'] {
    const placement = this.choice('--placement', ['splitRight', 'splitDown', 'tab', 'workspace', 'window']);
    return { ordered: this.list('--display'), placement };
  }

  has(flag: string): boolean {
    return this.list(flag).some((value) => value !== 'false');
  }

  list(flag: string): string[] {
    const key = flag.slice(2).replace(/-(.)/g, (_match, letter: string) => letter.toUpperCase());
    return [this.options[key] ?? []].flat().map(unshield);
  }

  text(flag: string): string | undefined {
    const values = this.list(flag);
    if (values.length > 1) throw this.misuse(`${flag} was given more than once`);
    if (values[0]?.trim() === '') throw this.misuse(`${flag} is empty`);
    return values[0];
  }

  choice<Value extends string>(flag: string, choices: readonly Value[]): Value | undefined {
    const value = this.text(flag);
    if (value === undefined || choices.includes(value as Value)) return value as Value | undefined;
    throw this.misuse(`${flag} must be one of ${choices.join(', ')}, not "${value}"`);
  }

  whole(flag: string, least: number): number | undefined {
    const value = this.text(flag);
    if (value === undefined) return undefined;
    if (/^\d{1,9}$/.test(value) && Number(value) >= least) return Number(value);
    throw this.misuse(`${flag} must be a number from ${least}, not "${value}"`);
  }

  seconds(flag: string): number | undefined {
    const value = this.text(flag);
    if (value === undefined) return undefined;
    const most = Math.floor(LIMITS.timeoutMs / 1000);
    if (/^\d+(\.\d+)?$/.test(value) && Number(value) <= most) return Number(value);
    throw this.misuse(`${flag} must be a number of seconds up to ${most}, not "${value}"`);
  }

  /** Reads a moment in the past: `today`, `yesterday`, a length such as `2h`, or a local date and time. Gives it in UTC. */
  time(flag: string): string | undefined {
    const value = this.text(flag)?.toLowerCase();
    if (value === undefined) return undefined;
    const moment = new Date();
    const [, count, unit] = /^(\d{1,5}) ?([smhdw])$/.exec(value) ?? [];
    if (count) moment.setTime(moment.getTime() - Number(count) * UNIT_SECONDS[unit!]! * 1000);
    else if (value === 'today' || value === 'yesterday') moment.setHours(value === 'today' ? 0 : -24, 0, 0, 0);
    // A date with no time would be read as UTC.
    else
      moment.setTime(
        /^\d{4}-\d\d-\d\d/.test(value) ? Date.parse(value.length === 10 ? `${value}T00:00` : value.toUpperCase()) : NaN,
      );
    // A day past the end of its month would be read as one of the next.
    const day = /^\d{4}-\d\d-\d\d/.exec(value)?.[0];
    const isReal = day === undefined || new Date(day).toJSON()?.startsWith(day);
    if (isReal && !Number.isNaN(moment.getTime())) return moment.toISOString();
    throw this.misuse(
      `${flag} must be today, yesterday, a length such as 90m, 2h or 3d, or a date such as 2030-01-31, not "${value}"`,
    );
  }

  /** Prints a method's result under `--json`, and its wording otherwise. */
  report(result: unknown, wording: string): void {
    if (this.has('--json')) printJson(result);
    else print(wording);
  }

  /**
   * Reports a result that means failure, and gives the exit status. Under `--json` the result is printed with the error
   * added. `wording` is printed otherwise, if there is any.
   */
  reportFailure(result: object, error: RpcError, wording?: string): number {
    if (this.has('--json')) printJson({ ...result, error: errorJson(error) });
    else if (wording !== undefined) print(wording);
    tell(`crewd: ${error.message}`, 'red');
    tell(error.remedy);
    return 1;
  }

  /** Reports what `--all` found. It is a failure if some repository's records could not be read. */
  reportAll(result: { unread: string[] }, wording: string): number {
    const causes = result.unread.map((cause) => `not read: ${cause}`).join('\n');
    const remedy = 'Run `crewd doctor` in that repository.';
    if (causes) return this.reportFailure(result, new RpcError('records_unread', causes, remedy), wording);
    this.report(result, wording);
    return 0;
  }

  misuse(cause: string): CrewError {
    return new CrewError(cause, `See \`crewd ${this.command} --help\`.`, { code: 'bad_usage' });
  }
}
