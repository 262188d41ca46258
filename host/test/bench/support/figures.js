import { spawn } from 'node:child_process';
import { once } from 'node:events';

export const now = () => performance.now();

export function percentile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.ceil(values.length * share) - 1];
}

export const median = (values) => percentile(values, 0.5);
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const ms = (value) => `${value.toFixed(Math.abs(value) < 1 ? 3 : Math.abs(value) < 20 ? 1 : 0)} ms`;
export const mb = (value) => `${value.toFixed(0)} MB`;
export const count = (value) => Math.round(value).toLocaleString('en-US');
export const times = (value) => `${value.toFixed(2)}×`;
export const seconds = (value) => `${(value / 1000).toFixed(value < 10_000 ? 2 : 1)} s`;

/** A line whose target is a multiple of its baseline. */
export function against(measure, { baseline, crew, most, of = '', unit = ms }) {
  const cells = { baseline: `${unit(baseline)}${of && `, ${of}`}`, crew: `${unit(crew)} (${times(crew / baseline)})` };
  return { measure, ...cells, target: most === 1 ? 'ahead' : `${most}×`, holds: crew <= most * baseline };
}

export async function timed(work) {
  const startedAt = now();
  await work();
  return now() - startedAt;
}

/** Runs a program to its end, which must be a success. */
export async function runToEnd([program, ...args], { env, repository }, input = '') {
  const child = spawn(program, args, { env, cwd: repository, stdio: 'pipe' });
  let errors = '';
  child.stderr.on('data', (text) => (errors += text));
  child.stdout.resume();
  child.stdin.on('error', () => undefined).end(input);
  const [status] = await once(child, 'close');
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} ended with ${status}: ${errors}`);
}

/** The samplers take turns, so that a slow spell of the machine falls on all alike. The first round only warms up. */
export async function interleave(rounds, samplers) {
  const samples = Object.fromEntries(Object.keys(samplers).map((name) => [name, []]));
  for (let round = 0; round <= rounds; round++) {
    for (const [name, sample] of Object.entries(samplers)) {
      const value = await sample(round);
      if (round > 0) samples[name].push(value);
    }
  }
  return samples;
}

export async function medians(rounds, samplers) {
  const samples = Object.entries(await interleave(rounds, samplers));
  return Object.fromEntries(samples.map(([name, values]) => [name, median(values)]));
}

/** The second fifth of the samples and the last. The first is warming up. */
export function growthOf(samples) {
  const fifth = Math.floor(samples.length / 5);
  return `${median(samples.slice(fifth, 2 * fifth)).toFixed(0)} to ${mb(median(samples.slice(-fifth)))}`;
}
