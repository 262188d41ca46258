// Each function gives the violations that it finds, as sentences.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const LASTING =
  /^(runtime\.(db|db-wal|db-shm|lock|log|log\.1)|repository|workers|workspaces|artifacts|artifacts\/[0-9a-f]{64})$/;

function repeatedIn(items) {
  const seen = new Set();
  return items.filter((item) => seen.has(item) || !seen.add(item));
}

/** Every leader has ended its runs, so one that is open is stuck. Then it releases what they could not. */
export async function windDown(box) {
  const violations = [];
  const { runs } = await box.call('run/list', { limit: 10_000 });
  for (const { runId, state, completedAt, leaseId } of runs) {
    if (completedAt === null) {
      violations.push(`run ${runId} is stuck in ${state}: ${JSON.stringify(await box.events(runId))}`);
      await box.call('run/cancel', { runId });
    }
    if ((await box.call('workspace/get', { leaseId })).state === 'released') continue;
    const { released, detail } = await box
      .call('workspace/release', { leaseId })
      .catch(({ message }) => ({ detail: message }));
    if (!released) violations.push(`lease ${leaseId} cannot be released: ${detail}`);
  }
  return violations;
}

export async function auditRecords(box, events, acknowledged, harmed) {
  const byRun = new Map();
  for (const { runId, event } of events) byRun.set(runId, [...(byRun.get(runId) ?? []), event]);
  const payloads = (runId, type) =>
    (byRun.get(runId) ?? []).filter((event) => event.type === type).map(({ payload }) => payload);
  const inCheckout = (token) => {
    const file = join(box.repository, `made-${token}`);
    return existsSync(file) && readFileSync(file, 'utf8') === `${token}\n`;
  };
  const IS_KEPT = {
    prompt: ({ runId, prompt }) => payloads(runId, 'runPromptEvent').some((each) => each.prompt === prompt),
    message: ({ runId, messageId, payload }) =>
      payloads(runId, 'messageEvent').some((each) => each.messageId === messageId && each.message?.payload === payload),
    turn: ({ runId, turn }) =>
      payloads(runId, 'adapterTurnEvent').some((each) => each.turn === turn && each.outcome === 'normal'),
    approval: ({ runId, approvalId }) =>
      payloads(runId, 'approvalEvent').some((each) => each.approvalId === approvalId && each.decision === 'approve'),
    end: ({ runId, state }) => payloads(runId, 'runEvent').at(-1).state === state,
    landing: ({ runId, tokens }) =>
      payloads(runId, 'landingEvent').at(-1).landing.state === 'landed' && tokens.every(inCheckout),
    merge: ({ runId, tokens }) =>
      payloads(runId, 'workspaceEvent').some(({ kind }) => kind === 'applyCompleted') && tokens.every(inCheckout),
  };
  const violations = [
    ...acknowledged
      .filter((ack) => !IS_KEPT[ack.type](ack))
      .map((ack) => `acknowledged, and lost: ${JSON.stringify(ack)}`),
    ...events
      .filter(({ sequence }, index) => sequence !== index + 1)
      .slice(0, 1)
      .map(({ sequence }) => `a gap before event ${sequence}`),
    ...repeatedIn(box.logged('prompt').flatMap((prompt) => prompt.match(/"say":"[^"]+"/g) ?? prompt)).map(
      (said) => `a vendor got a prompt twice: ${said}`,
    ),
  ];
  for (const runId of byRun.keys()) {
    const pids = payloads(runId, 'adapterProcessEvent').map(({ pid }) => pid);
    const losses = [
      ...payloads(runId, 'runEvent').filter(({ state }) => state === 'failed' || state === 'lost'),
      ...payloads(runId, 'messageEvent').filter(
        ({ kind, reason }) => kind === 'messageFailed' && !reason.startsWith('the run ended'),
      ),
      ...payloads(runId, 'adapterProcessEvent')
        .filter(({ kind }) => kind === 'adapterProcessStarted')
        .slice(1),
    ];
    if (losses.length > 0 && pids.length > 0 && !pids.some((pid) => harmed.has(pid)))
      violations.push(`nobody harmed run ${runId}, and yet: ${JSON.stringify(losses[0])}`);
    const [started, ended] = ['runTurnStarted', 'adapterTurnEvent'].map((type) =>
      payloads(runId, type).map(({ turn }) => turn),
    );
    // A run's end stands in for that of a turn which it cuts short.
    const isOnce = [started, started.slice(0, -1)].some((turns) => turns.join() === ended.join());
    if (!isOnce || started.some((turn, index) => turn !== index + 1))
      violations.push(`run ${runId} started the turns ${started.join()} and ended ${ended.join()}`);
  }
  const { status, stderr } = await box.crewd(['audit', 'check', '--replay']);
  if (status !== 0) violations.push(stderr);
  const log = readFileSync(box.paths.log, 'utf8').split('\n');
  return [
    ...violations,
    ...log.filter((line) => /"(unhandled_rejection|uncaught_exception|request_failed)"/.test(line)),
  ];
}

/** Each landing is one commit that passed, and the checkout differs from its branch only by whole merges. */
export function auditCheckout(box, acknowledged) {
  const lines = (...args) =>
    box
      .git(...args)
      .split('\n')
      .filter(Boolean);
  const landed = acknowledged.flatMap(({ type, runId }) => (type === 'landing' ? runId : []));
  const committed = lines('log', '--format=%(trailers:key=Crew-Run,valueonly)');
  const passedFile = join(box.home, 'passed');
  const passed = existsSync(passedFile) ? readFileSync(passedFile, 'utf8') : '';
  const merged = new Set(acknowledged.flatMap(({ type, tokens }) => (type === 'merge' ? tokens : [])));
  const mergedRuns = new Set([...merged].map((token) => token.replace(/-\d+$/, '')));
  return [
    ...landed.filter((runId) => !committed.includes(runId)).map((runId) => `the landing of run ${runId} is lost`),
    ...repeatedIn(committed).map((runId) => `run ${runId} has landed twice`),
    ...lines('reflog', '--grep-reflog=crew: land', '--format=%T').flatMap((tree) =>
      passed.includes(tree) ? [] : `tree ${tree} landed unchecked`,
    ),
    ...lines('status', '--porcelain')
      .filter((line) => !mergedRuns.has(/^\?\? made-(.*)-\d+$/.exec(line)?.[1]))
      .map((line) => `the checkout is half written: ${line}`),
  ];
}

/** Once every run is released and the daemon is stopped. */
export function findLeaks(box) {
  const files = box.stateFiles().filter((name) => !LASTING.test(name));
  const worktrees = join(box.repository, '.git/worktrees');
  return [
    ...box.processes().map((pid) => `process ${pid} is left`),
    ...files.slice(0, 20).map((name) => `${name} is left`),
    ...(existsSync(worktrees) ? readdirSync(worktrees) : []).map((name) => `the worktree ${name} is left`),
    ...readdirSync(join(box.repository, '.git'), { recursive: true }).flatMap((name) =>
      /\.lock$|\.crew/.test(name) ? `.git/${name} is left` : [],
    ),
    ...box.git('for-each-ref', '--format=%(refname) is left', 'refs/crew/leases').split('\n').filter(Boolean),
  ];
}
