import type { QuotaSnapshot } from './messages.js';

const MINUTE_MS = 60_000;

/** When the last of the quotas that are used up is renewed. */
export function resetTimeOf(snapshots: Record<string, QuotaSnapshot> | undefined): number | null {
  const times = Object.values(snapshots ?? {})
    .filter(({ isUnlimitedEntitlement, remainingPercentage }) => !isUnlimitedEntitlement && remainingPercentage === 0)
    .map(({ resetDate = '' }) => Date.parse(resetDate))
    .filter((time) => time > 0);
  return times.length > 0 ? Math.max(...times) : null;
}

/** A rate limit's time is only in its message: "reset in 2 hours 5 minutes", or "reset on January 1, 2027 at 5:50 PM". */
export function resetTimeIn(message: string, sentAt: number): number | undefined {
  const [, day, hour] = /reset on (\w+ \d+, \d{4}) at (\d+:\d+\s[AP]M)/.exec(message) ?? [];
  const [, moment, hours = 0, minutes = 0] =
    /reset in (?:(under a minute)|(?:(\d+) hours? ?)?(?:(\d+) minutes?)?)/.exec(message) ?? [];
  const waitMs = (moment ? 1 : Number(hours) * 60 + Number(minutes)) * MINUTE_MS;
  const time = waitMs > 0 ? sentAt + waitMs : Date.parse(`${day} ${hour}`);
  return time > 0 ? time : undefined;
}
