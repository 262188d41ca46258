/** The time between two of a run's events, each named by its kind. */
export async function timeBetween(box, runId, ...kinds) {
  const events = await box.events(runId);
  const [from, to] = kinds.map((kind) =>
    Date.parse(events.findLast(({ event }) => event.payload.kind === kind).timestamp),
  );
  return to - from;
}
