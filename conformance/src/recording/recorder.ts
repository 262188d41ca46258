import { isDeepStrictEqual } from 'node:util';
import type { RecordedLaunch, Step } from './format.js';
import { comparable, Ids, mapStrings } from './placeholders.js';
import type { Paths } from './placeholders.js';
import { drawer } from './screens.js';
import { Scrubber } from './scrubber.js';
import type { Surroundings } from './scrubber.js';
import { withRelativeTimes } from './times.js';
import { TraceFile } from './trace-file.js';
import type { Launched, TraceLine } from './trace-file.js';

type Of<Kind extends TraceLine['kind']> = Extract<TraceLine, { kind: Kind }>;

/** The names that a launch adds to those of its scenario. */
export function pathsOf({ request }: Launched, paths: Paths): Paths {
  return { ...paths, launch: request.directory, workspace: request.workspace };
}

/**
 * Keeps the screens that read differently from the one before, and those that were acted on. Each goes ahead of the
 * evidence that the daemon took in with it, since it acted on neither without the other.
 */
function essentials(trace: TraceLine[]): TraceLine[] {
  const kept: TraceLine[] = [];
  let batchStart = 0;
  let lastSeen: Of<'screen'> | undefined;
  let lastKept: Of<'screen'> | undefined;
  let lastAction: unknown;
  const stop = trace.findIndex(({ kind }) => kind === 'stop');
  for (const line of trace.slice(1, stop === -1 ? undefined : stop)) {
    if (line.kind === 'screen') {
      if (!isDeepStrictEqual(line.reading, lastKept?.reading)) kept.splice(batchStart, 0, (lastKept = line));
      lastSeen = line;
    } else if (line.kind !== 'action') {
      kept.push(line);
    } else if (!isDeepStrictEqual(line.action, lastAction)) {
      // The same action again is the host trying again, which it does only as often as it must.
      const isNew = line.action.type === 'keys' && !isDeepStrictEqual(line.screen, lastKept?.screen);
      if (isNew && lastSeen) kept.push((lastKept = { ...lastSeen, screen: line.screen }));
      kept.push(line);
      lastAction = line.action;
    }
    if (line.kind !== 'evidence') batchStart = kept.length;
  }
  return kept;
}

function evidenceStep({ evidence, file }: Of<'evidence'>, launchedAt: number): Step {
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

function recordLaunch(trace: TraceLine[], scenarioPaths: Paths, scrubber: Scrubber, ids: Ids): RecordedLaunch {
  const launched = trace[0] as Launched;
  const { at, freshId } = launched.request;
  const paths = pathsOf(launched, scenarioPaths);
  const draw = drawer((text) => scrubber.screenText(text, paths));
  const expected = (value: unknown): unknown => mapStrings(comparable(value, paths), (text) => ids.hide(text));
  const head = { launch: expected(launched.standard), freshId: ids.hide(freshId) };
  const steps = essentials(trace).flatMap((line): Step | Step[] => {
    if (line.kind === 'screen') return { draw: draw(line.screen) };
    if (line.kind === 'action') return { expect: expected(line.action) };
    if (line.kind === 'meet') return { meet: line.name };
    if (line.kind === 'call') return { call: line.method, params: scrubber.evidence(line.params, paths) };
    return line.kind === 'evidence'
      ? (scrubber.evidence(withRelativeTimes(evidenceStep(line, at), at), paths) as Step)
      : [];
  });
  return { ...head, steps };
}

/** The traces of a scenario's launches, oldest first. */
export function readTraces(directory: string): { file: TraceFile; lines: TraceLine[] }[] {
  const launchedAt = ({ lines }: { lines: TraceLine[] }): number => (lines[0] as Launched).request.at;
  return TraceFile.allIn(directory)
    .map((file) => ({ file, lines: file.read() }))
    .filter(({ lines }) => lines.length > 1)
    .toSorted((a, b) => launchedAt(a) - launchedAt(b));
}

export function recordLaunches(traceDirectory: string, paths: Paths, surroundings: Surroundings): RecordedLaunch[] {
  const ids = new Ids();
  const scrubber = new Scrubber(surroundings, ids);
  return readTraces(traceDirectory).map(({ lines }) => recordLaunch(lines, paths, scrubber, ids));
}
