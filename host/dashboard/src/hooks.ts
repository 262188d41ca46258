import { useEffect, useRef, useState } from 'preact/hooks';
import type { Repository } from './repository.js';
import { fetchJson, Refusal } from './requests.js';

export function recall<Value>(key: string, initial: Value): Value {
  return (JSON.parse(sessionStorage.getItem(key) ?? 'null') as Value | null) ?? initial;
}

export function remember(key: string, value: unknown): void {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    // A text too large for the storage is only not kept over a reload.
  }
}

/** State that outlasts its view and a reload, for as long as the tab is open. */
export function useKept<Value>(key: string, initial: Value): [Value, (value: Value) => void] {
  const [value, setValue] = useState(() => recall(key, initial));
  return [value, (next): void => (remember(key, next), setValue(next))];
}

interface Read<Value> {
  value?: Value;
  problem?: string;
}

/**
 * Reads one of a repository's routes, and again whenever `version` changes. Only the first reading may start the
 * daemon, since the person has asked for that one. So may a reading that `requests` counts.
 */
export function useRead<Value>(
  repository: Repository,
  path: string,
  version: unknown,
  requests: number = 0,
): Read<Value> {
  const [read, setRead] = useState<Read<Value>>({});
  const [answered, latest] = [useRef<number>(undefined), useRef({ asked: 0, shown: 0 })];
  useEffect(() => {
    const [turns, turn] = [latest.current, ++latest.current.asked];
    // A slow reading is still shown unless a later one has come, or a busy run would never show any.
    const show = (next: (before: typeof read) => typeof read): void => {
      if (turn > turns.shown) setRead(next);
      turns.shown = Math.max(turns.shown, turn);
    };
    fetchJson<Value>(repository.url(path, answered.current !== requests ? { start: '' } : {})).then(
      (value) => show(() => ({ value })),
      (error: unknown) =>
        show(({ value }) => ({
          value,
          problem: error instanceof Refusal ? error.message : 'the daemon did not answer',
        })),
    );
    answered.current = requests;
  }, [repository, path, version, requests, repository.info.daemon]);
  return read;
}

/** How long buttons rest after they have moved. */
const SETTLE_MS = 500;

/** True for a moment after one of a list's places has got another item, so that a click meant for the old one misses. */
export function useSettling(keys: string[]): boolean {
  const [, redraw] = useState(0);
  const seen = useRef({ keys, movedAt: 0 });
  const hasMoved = seen.current.keys.some((key, index) => index < keys.length && keys[index] !== key);
  seen.current = { keys, movedAt: hasMoved ? Date.now() : seen.current.movedAt };
  const { movedAt } = seen.current;
  useEffect(() => {
    const timer = movedAt > 0 ? setTimeout(() => redraw(Date.now()), SETTLE_MS + 10) : undefined;
    return () => clearTimeout(timer);
  }, [movedAt]);
  return Date.now() - movedAt < SETTLE_MS;
}
