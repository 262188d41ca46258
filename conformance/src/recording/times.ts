import { setTimeout as sleep } from 'node:timers/promises';

const ISO_TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)/g;
const PLACEHOLDER = /"\{\{ms:(-?\d+)\}\}"|\{\{iso:(-?\d+)\}\}/g;
const DAY_MS = 86_400_000;

/** Writes each time in a JSON value as its distance from the launch. */
export function withRelativeTimes(value: unknown, launchedAt: number): unknown {
  return JSON.parse(JSON.stringify(value), (_key, item: unknown) => {
    if (typeof item === 'string') return item.replace(ISO_TIME, (time) => `{{iso:${Date.parse(time) - launchedAt}}}`);
    return typeof item === 'number' && Math.abs(item - launchedAt) < DAY_MS
      ? `{{ms:${Math.round(item - launchedAt)}}}`
      : item;
  });
}

/** Gives a replay its times. They come closer together than they were, but in the same order, which adapters rely on. */
export class ReplayClock {
  private readonly launchedAt: number;
  private readonly ahead: number[];
  private readonly reached = new Map<number, number>();
  private latest: number = 0;

  constructor(steps: unknown, launchedAt: number) {
    const offsets = [...JSON.stringify(steps).matchAll(PLACEHOLDER)].map(([, ms, iso]) => Number(ms ?? iso));
    this.ahead = [...new Set(offsets)].filter((offset) => offset >= 0).toSorted((a, b) => a - b);
    this.launchedAt = launchedAt;
  }

  /** Lets every recorded time up to this one go by. */
  async reach(at: number): Promise<void> {
    while (this.ahead[0] !== undefined && this.ahead[0] <= at) {
      this.latest = Math.max(this.latest + 1, Date.now());
      this.reached.set(this.ahead.shift()!, this.latest);
    }
    while (Date.now() <= this.latest) await sleep(this.latest - Date.now() + 1);
  }

  fill(value: unknown): unknown {
    const json = JSON.stringify(value).replace(PLACEHOLDER, (_match, ms?: string, iso?: string) => {
      const offset = Number(ms ?? iso);
      const time = this.reached.get(offset) ?? this.launchedAt + offset;
      return ms === undefined ? new Date(time).toISOString() : String(time);
    });
    return JSON.parse(json);
  }
}
