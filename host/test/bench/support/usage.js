// What a process uses, by the kernel's word.
import { readdirSync, readFileSync } from 'node:fs';

export function statusMb(pid, field) {
  return Number.parseInt(readFileSync(`/proc/${pid}/status`, 'utf8').split(`${field}:`)[1]) / 1024;
}

export const residentMb = (pid) => statusMb(pid, 'VmRSS');
export const peakResidentMb = (pid) => statusMb(pid, 'VmHWM');

/** Of all its threads. The scheduler's count, because clock ticks are too coarse for a process that hardly runs. */
export function cpuMs(pid) {
  const ranNs = (thread) => Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'));
  return readdirSync(`/proc/${pid}/task`).reduce((total, thread) => total + ranNs(thread) / 1e6, 0);
}
