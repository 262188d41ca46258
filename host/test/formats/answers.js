// What the read methods answer about a journal.

/** Asks about every record, and gives each call with its result. `task/context` is left out: its wording may change. */
export async function readRecords(box) {
  const answers = [];
  const ask = async (method, params = {}) => {
    const result = await box.call(method, params);
    if (result.nextCursor) throw new Error(`${method} has more than one page`);
    answers.push({ method, params, result });
    return result;
  };
  const lists = [
    'approval',
    'question',
    'coordination/child',
    'policy/violation',
    'report',
    'project',
    'landing',
    'branch',
  ];
  for (const subject of lists) await ask(`${subject}/list`);
  for (const { name } of (await ask('plan/list')).plans) delete (await ask('plan/status', { name })).sequence;
  // An age goes by the clock.
  for (const item of (await ask('inbox/list')).items) delete item.ageSeconds;
  for (const { workerId } of (await ask('worker/list')).workers) await ask('worker/get', { workerId });
  for (const { artifactId } of (await ask('artifact/list')).artifacts) await ask('artifact/fetch', { artifactId });
  for (const { taskId } of (await ask('task/list')).tasks) await ask('task/get', { taskId });
  for (const { taskId, event } of await box.events(undefined, 'briefRevised')) {
    await ask('brief/get', { taskId, revision: event.payload.revision });
    await ask('brief/status', { taskId });
  }
  for (const { runId, leaseId } of (await ask('run/list')).runs) {
    for (const method of ['run/get', 'message/list', 'verification/list']) await ask(method, { runId });
    if (leaseId) await ask('workspace/get', { leaseId });
    for (const { turn } of await box.payloads(runId, 'adapterTurnEvent')) await ask('run/result', { runId, turn });
  }
  return answers;
}

const EVENTS_A_PAGE = 10;

/** In short pages, so that each makes a line of readable length. */
export async function readEvents(box) {
  const answers = [];
  for (let afterSequence = 0; ; afterSequence = answers.at(-1).result.at(-1).sequence) {
    const params = { afterSequence, limit: EVENTS_A_PAGE };
    const result = await box.call('events/replay', params);
    if (result.length === 0) return answers;
    answers.push({ method: 'events/replay', params, result });
  }
}
