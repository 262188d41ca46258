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
 * daemon, since the person has asked for that one.
 */
export function useRead<Value>(repository: Repository, path: string, version: unknown): Read<Value> {
  const [read, setRead] = useState<Read<Value>>({});
  const [isFirst, latest] = [useRef(true), useRef({ asked: 0, shown: 0 })];
  useEffect(() => {
    const [turns, turn] = [latest.current, ++latest.current.asked];
    // A slow reading is still shown unless a later one has come, or a busy run would never show any.
    const show = (next: (before: typeof read) => typeof read): void => {
      if (turn > turns.shown) setRead(next);
      turns.shown = Math.max(turns.shown, turn);
    };
    fetchJson<Value>(repository.url(path, isFirst.current ? { start: '' } : {})).then(
      (value) => show(() => ({ value })),
      (error: unknown) =>
        show(({ value }) => ({
          value,
          problem: error instanceof Refusal ? error.message : 'the daemon did not answer',
        })),
    );
    isFirst.current = false;
  }, [repository, path, version, repository.info.daemon]);
  return read;
}
