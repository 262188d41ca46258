import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';

const ID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-f])[0-9a-f]{16,}/g;
const ID_PLACEHOLDER = /\{\{(?:uuid|hex\d+):\d+\}\}/g;
/** Vendors name files after the first eight digits of a UUID. */
const SHORT_ID = /(?<![0-9a-f])[0-9a-f]{8}(?![0-9a-f])/g;
const SHORT_PLACEHOLDER = /\{\{short:(\d+)\}\}/g;
/** A longer text in an action or a launch is recorded as its hash. */
const COMPARED_CHARS = 1_000;
const ISO_TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)/g;
const TIME_PLACEHOLDER = /"\{\{ms:(-?\d+)\}\}"|\{\{iso:(-?\d+)\}\}/g;
const DAY_MS = 86_400_000;

/** Applies `change` to every string in a JSON value, keys too. */
export function mapStrings(value: unknown, change: (text: string) => unknown): unknown {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapStrings(item, change));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [change(key), mapStrings(item, change)]));
}

function shorten(text: string): string {
  if (text.length <= COMPARED_CHARS) return text;
  const hash = createHash('sha256').update(text.replace(ID, '').replace(ID_PLACEHOLDER, '')).digest('base64url');
  return `${text.slice(0, 40).replace(/[0-9a-f{]/g, '_')}… hashed as ${hash}`;
}

/** Paths, by placeholder name. */
export type Paths = Record<string, string>;

export function withoutPaths(text: string, paths: Paths): string {
  return Object.entries(paths)
    .toSorted(([, a], [, b]) => b.length - a.length)
    .reduce(
      (result, [name, path]) =>
        result.replaceAll(path, `{{${name}}}`).replaceAll(JSON.stringify(path).slice(1, -1), `{{${name}}}`),
      text,
    );
}

/** The ids of one scenario, and the placeholders that stand for them in its recording. */
export class IdPlaceholders {
  private readonly byPlaceholder = new Map<string, string>();
  private readonly byId = new Map<string, string>();

  /** Replaces each id with its placeholder, when recording. */
  hide(text: string): string {
    return text.replace(ID, (id) => {
      if (!this.byId.has(id))
        this.byId.set(id, `{{${id.includes('-') ? 'uuid' : `hex${id.length}`}:${this.byId.size + 1}}}`);
      return this.byId.get(id)!;
    });
  }

  /** Replaces the first eight digits of each known UUID with a placeholder. Call it on evidence, after `hide`. */
  hideShort(text: string): string {
    return text.replace(
      SHORT_ID,
      (start) => [...this.byId].find(([id]) => id.startsWith(`${start}-`))?.[1].replace('uuid', 'short') ?? start,
    );
  }

  /** Replaces each placeholder with its id, when replaying. An id that the host did not choose is generated. */
  fill(text: string): string {
    const shortened = text.replace(SHORT_PLACEHOLDER, (_match, number: string) =>
      this.fill(`{{uuid:${number}}}`).slice(0, 8),
    );
    return shortened.replace(ID_PLACEHOLDER, (placeholder) => {
      const length = Number(/hex(\d+)/.exec(placeholder)?.[1]);
      this.bind(placeholder, length ? randomBytes(length).toString('hex').slice(length) : randomUUID());
      return this.byPlaceholder.get(placeholder)!;
    });
  }

  /** Binds a placeholder to an id. Returns false if the placeholder is already bound to another id. */
  bind(placeholder: string, id: string): boolean {
    if (!this.byPlaceholder.has(placeholder)) this.byPlaceholder.set(placeholder, id);
    return this.byPlaceholder.get(placeholder) === id;
  }

  /**
   * Whether a replayed value equals the recorded one, apart from its ids. Binds the ids that appear for the first time.
   */
  matches(recorded: unknown, actual: unknown): boolean {
    const [wanted, got] = [JSON.stringify(recorded), JSON.stringify(actual)];
    if (wanted.replace(ID_PLACEHOLDER, '\0') !== got.replace(ID, '\0')) return false;
    const ids = got.match(ID) ?? [];
    return (wanted.match(ID_PLACEHOLDER) ?? []).every((placeholder, index) => this.bind(placeholder, ids[index]!));
  }
}

/** Converts a launch or an action to the form that is recorded and compared: paths hidden, and long texts hashed. */
export function comparable(value: unknown, paths: Paths): unknown {
  return mapStrings(value, (text) => shorten(withoutPaths(text, paths)));
}

/** Replaces each time in a JSON value with a placeholder for its offset from the launch. */
export function withRelativeTimes(value: unknown, launchedAt: number): unknown {
  return JSON.parse(JSON.stringify(value), (_key, item: unknown) => {
    if (typeof item === 'string') return item.replace(ISO_TIME, (time) => `{{iso:${Date.parse(time) - launchedAt}}}`);
    return typeof item === 'number' && Math.abs(item - launchedAt) < DAY_MS
      ? `{{ms:${Math.round(item - launchedAt)}}}`
      : item;
  });
}

/**
 * Maps recorded times to real times in a replay. The gaps shrink but the order is kept, because adapters rely on it.
 */
export class ReplayClock {
  private readonly launchedAt: number;
  private readonly pendingOffsets: number[];
  private readonly reached = new Map<number, number>();
  private latest: number = 0;

  constructor(steps: unknown, launchedAt: number) {
    const offsets = [...JSON.stringify(steps).matchAll(TIME_PLACEHOLDER)].map(([, ms, iso]) => Number(ms ?? iso));
    this.pendingOffsets = [...new Set(offsets)].filter((offset) => offset >= 0).toSorted((a, b) => a - b);
    this.launchedAt = launchedAt;
  }

  /** Assigns a real time to each recorded offset up to `at`, and waits until those times have passed. */
  async reach(at: number): Promise<void> {
    while (this.pendingOffsets[0] !== undefined && this.pendingOffsets[0] <= at) {
      this.latest = Math.max(this.latest + 1, Date.now());
      this.reached.set(this.pendingOffsets.shift()!, this.latest);
    }
    while (Date.now() <= this.latest) await sleep(this.latest - Date.now() + 1);
  }

  fill(value: unknown): unknown {
    const json = JSON.stringify(value).replace(TIME_PLACEHOLDER, (_match, ms?: string, iso?: string) => {
      const offset = Number(ms ?? iso);
      const time = this.reached.get(offset) ?? this.launchedAt + offset;
      return ms === undefined ? new Date(time).toISOString() : String(time);
    });
    return JSON.parse(json);
  }
}
