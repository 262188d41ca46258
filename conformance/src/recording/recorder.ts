import { isDeepStrictEqual } from 'node:util';
import { createScreenEncoder } from './format.js';
import type { RecordedLaunch, Step } from './format.js';
import { comparable, IdPlaceholders, mapStrings, withRelativeTimes } from './placeholders.js';
import type { Paths } from './placeholders.js';
import { Scrubber } from './scrubber.js';
import type { ScrubberOptions } from './scrubber.js';
import { TraceFile } from './trace-file.js';
import type { LaunchLine, TraceLine } from './trace-file.js';

type LineOf<Kind extends TraceLine['kind']> = Extract<TraceLine, { kind: Kind }>;

/** Adds a launch's own directory and workspace to its scenario's paths. */
export function pathsOf({ request }: LaunchLine, paths: Paths): Paths {
  return { ...paths, launch: request.directory, workspace: request.workspace };
}

/**
 * Selects the trace lines to record. A screen is kept if the adapter read it differently from the previous one, or if
 * keys were pressed on it. It goes before the evidence of the same batch, because the daemon acted on both together.
 */
function selectLines(trace: TraceLine[]): TraceLine[] {
  const kept: TraceLine[] = [];
  let batchStart = 0;
  let lastSeen: LineOf<'screen'> | undefined;
  let lastKept: LineOf<'screen'> | undefined;
  let lastAction: unknown;
  const stop = trace.findIndex(({ kind }) => kind === 'stop');
  for (const line of trace.slice(1, stop === -1 ? undefined : stop)) {
    if (line.kind === 'interpreted' || line.kind === 'pluginFailed') continue;
    if (line.kind === 'screen') {
      if (!isDeepStrictEqual(line.reading, lastKept?.reading)) kept.splice(batchStart, 0, (lastKept = line));
      lastSeen = line;
    } else if (line.kind !== 'action') {
      kept.push(line);
    } else if (!isDeepStrictEqual(line.action, lastAction)) {
      // Repeats of an action are left out: they are retries by the host, and their number varies.
      const isNew = line.action.type === 'keys' && !isDeepStrictEqual(line.screen, lastKept?.screen);
      if (isNew && lastSeen) kept.push((lastKept = { ...lastSeen, screen: line.screen }));
      kept.push(line);
      lastAction = line.action;
    }
    if (line.kind !== 'evidence') batchStart = kept.length;
  }
  return kept;
}

function evidenceStep({ evidence, file }: LineOf<'evidence'>, launchedAt: number): Step {
  const at = evidence.at - launchedAt;
  if (evidence.kind === 'bridge') return { bridge: evidence.message, at };
  if (evidence.kind === 'hookHangUp') return { hangUp: evidence.callId };
  if (evidence.kind === 'entry') {
    return file!.format === 'status'
      ? { replace: file!.path, entry: evidence.entry, at }
      : { append: file!.path, entry: evidence.entry, at };
  }
  if (evidence.kind !== 'hook') throw new Error('the vendor rewrote its transcript, which cannot be recorded');
  return { hook: evidence.name, callId: evidence.callId, payload: evidence.payload, at };
}

function recordLaunch(
  trace: TraceLine[],
  scenarioPaths: Paths,
  scrubber: Scrubber,
  ids: IdPlaceholders,
): RecordedLaunch {
  const launched = trace[0] as LaunchLine;
  const { at, freshId } = launched.request;
  const paths = pathsOf(launched, scenarioPaths);
  const encodeScreen = createScreenEncoder((text) => scrubber.screenText(text, paths));
  const expected = (value: unknown): unknown => mapStrings(comparable(value, paths), (text) => ids.hide(text));
  const head = { launch: expected(launched.standard), freshId: ids.hide(freshId) };
  const steps = selectLines(trace).flatMap((line): Step | Step[] => {
    if (line.kind === 'screen') return { draw: encodeScreen(line.screen) };
    if (line.kind === 'action') return { expect: expected(line.action) };
    if (line.kind === 'syncPoint') return { meet: line.name };
    if (line.kind === 'call') return { call: line.method, params: scrubber.evidence(line.params, paths) };
    return line.kind === 'evidence'
      ? (scrubber.evidence(withRelativeTimes(evidenceStep(line, at), at), paths) as Step)
      : [];
  });
  return { ...head, steps };
}

/** The traces of a scenario's launches, oldest first. */
export function readTraces(directory: string): { file: TraceFile; lines: TraceLine[] }[] {
  const launchedAt = ({ lines }: { lines: TraceLine[] }): number => (lines[0] as LaunchLine).request.at;
  return TraceFile.allIn(directory)
    .map((file) => ({ file, lines: file.read() }))
    .filter(({ lines }) => lines.length > 1)
    .toSorted((a, b) => launchedAt(a) - launchedAt(b));
}

export function recordLaunches(traceDirectory: string, paths: Paths, options: ScrubberOptions): RecordedLaunch[] {
  const ids = new IdPlaceholders();
  const scrubber = new Scrubber(options, ids);
  return readTraces(traceDirectory).map(({ lines }) => recordLaunch(lines, paths, scrubber, ids));
}
