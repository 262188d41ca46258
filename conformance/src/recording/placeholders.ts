import { createHash, randomBytes, randomUUID } from 'node:crypto';

const ID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<![0-9a-f])[0-9a-f]{16,}/g;
const ID_PLACEHOLDER = /\{\{(?:uuid|hex\d+):\d+\}\}/g;
/** Vendors name files after the first eight digits of a UUID. */
const SHORT_ID = /(?<![0-9a-f])[0-9a-f]{8}(?![0-9a-f])/g;
const SHORT_PLACEHOLDER = /\{\{short:(\d+)\}\}/g;
/** A longer text in an action or a launch is recorded as its hash. */
const COMPARED_CHARS = 1_000;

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

/** Paths by the names that stand for them. */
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
export class Ids {
  private readonly byPlaceholder = new Map<string, string>();
  private readonly byId = new Map<string, string>();

  /** For a recording. */
  hide(text: string): string {
    return text.replace(ID, (id) => {
      if (!this.byId.has(id))
        this.byId.set(id, `{{${id.includes('-') ? 'uuid' : `hex${id.length}`}:${this.byId.size + 1}}}`);
      return this.byId.get(id)!;
    });
  }

  /** For evidence, after `hide`. */
  hideShort(text: string): string {
    return text.replace(
      SHORT_ID,
      (start) => [...this.byId].find(([id]) => id.startsWith(`${start}-`))?.[1].replace('uuid', 'short') ?? start,
    );
  }

  /** For a replay. An id that the host did not choose is made up. */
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

  /** False if that placeholder already stands for another id. */
  bind(placeholder: string, id: string): boolean {
    if (!this.byPlaceholder.has(placeholder)) this.byPlaceholder.set(placeholder, id);
    return this.byPlaceholder.get(placeholder) === id;
  }

  /** Whether the adapter did in a replay what is recorded. It learns the ids that this shows for the first time. */
  matches(recorded: unknown, actual: unknown): boolean {
    const [wanted, got] = [JSON.stringify(recorded), JSON.stringify(actual)];
    if (wanted.replace(ID_PLACEHOLDER, '\0') !== got.replace(ID, '\0')) return false;
    const ids = got.match(ID) ?? [];
    return (wanted.match(ID_PLACEHOLDER) ?? []).every((placeholder, index) => this.bind(placeholder, ids[index]!));
  }
}

/** What an adapter asked for, in the form in which it is recorded and compared. */
export function comparable(value: unknown, paths: Paths): unknown {
  return mapStrings(value, (text) => shorten(withoutPaths(text, paths)));
}
