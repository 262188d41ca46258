// Runs in a child process of Copilot's, one for each session.
import { EventEmitter, once } from 'node:events';
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ConnectBridge } from '@crewd/protocol/plugin';
import type { EventData, ExtensionSettings, Order, Report, SessionEvent } from './messages.js';

/** The part of Copilot's SDK that is used here. */
interface Session {
  sessionId: string;
  on(listener: (event: SessionEvent) => void): void;
  send(message: { prompt: string }): Promise<string>;
  abort(): Promise<void>;
  /** Not public, but nothing else tells which session the terminal shows. */
  connection?: { sendRequest(method: 'session.getForeground', params: object): Promise<{ sessionId?: string }> };
  rpc: {
    permissions: {
      setMode(request: { mode: 'manual' }): Promise<{ mode: string }>;
      handlePendingPermissionRequest(answer: { requestId: string; result: object }): Promise<unknown>;
    };
  };
}

type JoinSession = (config: { onPermissionRequest: () => { kind: 'no-result' } }) => Promise<Session>;

/** The types of event that the adapter reads. Streamed text and reasoning are among those left out. */
const REPORTED_TYPES =
  /^(abort|user\.message|assistant\.(message|turn_start|turn_end|usage)|model\.call_failure|(hook|subagent)\.\w+|permission\.(requested|completed)|tool\.execution_(start|complete)|system\.notification|session\.(error|warning|idle|compaction_\w+))$/;
/** A message carries its reasoning, and a hook's event a copy of the prompt or the tool's result. */
const UNREPORTED_FIELDS = /reasoning|encrypted|^(input|transformedContent)$/i;
/** Copilot winds a turn down within a second, unless a hook is still running. */
const WIND_DOWN_MS = 10_000;
/** After `/clear`, Copilot shows the new session at once, and ends the old one's extension well within this. */
const REPLACEMENT_MS = 5_000;
const HANDOVER_POLL_MS = 100;
/** An older prompt is dropped: Crew will report it as unknown, and its sender may send it again. */
const HANDOVER_EXPIRY_MS = 60_000;

function reportable(data: EventData): EventData {
  return Object.fromEntries(Object.entries(data).filter(([field]) => !UNREPORTED_FIELDS.test(field)));
}

/** Resolves unless the session is being closed, in which case the order is left for the next session's extension. */
async function handOverIfClosing(session: Session, order: Order, file: string): Promise<void> {
  const shown = await session.connection?.sendRequest('session.getForeground', {}).catch(() => undefined);
  if (!shown?.sessionId || shown.sessionId === session.sessionId) return;
  const handOver = (): never => {
    writeFileSync(`${file}.new`, JSON.stringify({ order, at: Date.now() }), { mode: 0o600 });
    renameSync(`${file}.new`, file);
    process.exit();
  };
  process.prependOnceListener('SIGTERM', handOver);
  await sleep(REPLACEMENT_MS);
  process.off('SIGTERM', handOver);
}

/** Gives the order that the previous extension left, if any. That one may still be running when this one starts. */
async function takeOver(file: string): Promise<Order | undefined> {
  for (let waitedMs = 0; !existsSync(file); waitedMs += HANDOVER_POLL_MS) {
    if (waitedMs >= REPLACEMENT_MS) return undefined;
    await sleep(HANDOVER_POLL_MS);
  }
  const { order, at } = JSON.parse(readFileSync(file, 'utf8')) as { order: Order; at: number };
  rmSync(file);
  return Date.now() - at < HANDOVER_EXPIRY_MS ? order : undefined;
}

export async function serve(
  joinSession: JoinSession,
  connect: ConnectBridge<Report, Order>,
  { socket, mustAsk, handover }: ExtensionSettings,
): Promise<void> {
  // Requests are reported only to an extension with a handler. This one leaves each open, with its dialog shown.
  const session = await joinSession({ onPermissionRequest: () => ({ kind: 'no-result' }) });
  const { permissions } = session.rpc;
  if (mustAsk && (await permissions.setMode({ mode: 'manual' })).mode !== 'manual') return;

  /** Crew's id for each of its messages, by Copilot's id. */
  const ownIds = new Map<string | undefined, string>();
  const activity = new EventEmitter();
  let isWorking = false;
  /** A prompt's events can arrive before its id does, so they wait for this. */
  let backlog: Promise<unknown> = Promise.resolve();

  async function prompt(messageId: string, text: string): Promise<void> {
    // A prompt that is queued while an aborted turn winds down is dropped with that turn.
    if (isWorking) await once(activity, 'idle', { signal: AbortSignal.timeout(WIND_DOWN_MS) }).catch(() => undefined);
    const sent = session.send({ prompt: text }).then((id) => {
      ownIds.set(id, messageId);
      bridge.send({ report: 'queued' });
    });
    backlog = Promise.allSettled([backlog, sent]);
    await sent;
  }

  async function obey(order: Order): Promise<unknown> {
    if (order.order === 'prompt') {
      await handOverIfClosing(session, order, handover);
      return prompt(order.messageId, order.text);
    }
    if (order.order === 'abort') return session.abort();
    const result =
      order.decision === 'approve'
        ? { kind: 'approve-once', approvedInteractively: true }
        : { kind: 'reject', feedback: order.reason };
    return permissions.handlePendingPermissionRequest({ requestId: order.key, result });
  }

  function take(order: Order): void {
    const messageId = order.order === 'prompt' ? order.messageId : undefined;
    obey(order).catch((error: unknown) =>
      bridge.send({ report: 'failed', order: order.order, messageId, detail: String(error) }),
    );
  }

  const bridge = connect(socket, take);
  bridge.send({ report: 'hello', sessionId: session.sessionId });

  session.on(({ type = '', id, timestamp, agentId, data = {} }) => {
    if (!agentId && type === 'assistant.turn_start') isWorking = true;
    if (!agentId && type === 'assistant.idle') {
      isWorking = false;
      activity.emit('idle');
    }
    if (!REPORTED_TYPES.test(type)) return;
    backlog = backlog.then(() => {
      const crewMessageId = ownIds.get(type === 'user.message' ? data.messageId : data.originatingMessageId) ?? null;
      bridge.send({ report: 'event', event: { type, id, timestamp, agentId, data: reportable(data), crewMessageId } });
    });
  });
  void takeOver(handover).then((left) => left && take(left));
}
