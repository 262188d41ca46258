// What the daemon and a keeper say to each other. It is no part of the public protocol.
import type { Socket } from 'node:net';
import { JSONRPCClient, JSONRPCServer, JSONRPCServerAndClient } from 'json-rpc-2.0';
import { messageOf } from './errors.js';
import { LineSplitter } from './framing.js';
import type { Action } from './plugin/descriptions.js';
import type { BridgeMessage, HookCall, HookHangUp, Screen } from './plugin/evidence.js';

/** Keepers outlive upgrades, so a daemon must go on speaking every version that was ever released. */
export const KEEPER_VERSION = 1;

/**
 * In the daemon of a conformance replay, this names a socket. The daemon starts no keeper: it writes the path of the
 * control socket there, and connects to that once the replay has hung up.
 */
export const REPLAY_SOCKET_VARIABLE = 'CREW_REPLAY_SOCKET';

/** One hook payload or bridge message. A permission request carries the whole file that it would write. */
export const MAX_EVIDENCE_BYTES = 16 * 1024 * 1024;
/** Room for that evidence after JSON escaping. */
const MAX_FRAME_BYTES = 8 * MAX_EVIDENCE_BYTES;

export interface KeeperSockets {
  control: string;
  hooks: string;
  bridge: string;
  attach: string;
}

export interface WorkerSpec {
  program: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
  /** Removed when the keeper ends. */
  directory: string;
  sockets: KeeperSockets;
  orphanGraceMs: number;
  secrets: string[];
  /** From `Launch`. */
  bridgeClosed?: unknown;
}

export interface WorkerProcess {
  pid: number;
  startTime: string;
}

export interface WorkerExit {
  kind: 'exit';
  exitCode: number | null;
  signal: string | null;
  /** The keeper ended it, so its exit status says nothing about its work. */
  stopped: boolean;
}

export type Fact =
  | HookCall
  | HookHangUp
  | BridgeMessage
  | WorkerExit
  /** A person began a burst of typing. */
  | { kind: 'input' }
  /** A person answered the question that the pane showed. */
  | { kind: 'answer'; questionId: string; isYes: boolean }
  /** Evidence was refused for its size. */
  | { kind: 'dropped'; what: string };

export type NumberedFact = Fact & { number: number; at: number };

/** The screen, and what a person is doing at it. Only the latest matters, so these are not numbered. */
export interface View {
  screen: Screen;
  typing: boolean;
  /** Counts a person's keys, apart from Esc, which can put nothing into a composer. */
  edits: number;
  viewers: number;
}

/** What must still hold when keys are written. Keys are never written while a person is typing. */
export interface Guard {
  cursor?: { row: number; column: number; rowText: string };
  edits?: number;
  /** The number of the last fact that the daemon has interpreted. A later one may say that the keys are not needed. */
  lastFact?: number;
  /**
   * Keeps a person's keys back, for two seconds at most, so that none joins a message: from a paste or a repeated
   * Enter until the next keys, and from a first Enter until the vendor has taken the text from under the cursor.
   */
  holdsInput?: 'untilNextKeys' | 'untilTaken';
}

/** A yes-or-no question for whoever watches the worker. */
export interface Question {
  id: string;
  heading: string;
  text: string;
}

export interface KeeperRequests {
  hello(): {
    version: number;
    keeper: WorkerProcess;
    worker: WorkerProcess | null;
    secrets: string[];
    outbox: Record<string, string>;
    /** For each action done, `View.edits` at the time. */
    done: Record<string, number>;
  };
  launch(params: WorkerSpec): WorkerProcess;
  /** Sends the facts after this number, then answers, then goes on sending them live. */
  follow(params: { after: number }): View;
  acknowledge(params: { through: number }): null;
  hold(params: { messageId: string; text: string; secrets: string[] }): null;
  /** Drops a held text, and the record of the actions whose ids start with its id. */
  forget(params: { id: string }): null;
  /** Does an action at most once for its id. Not done: a guard failed, or nothing listens. */
  act(params: { id: string; action: Action; guard?: Guard }): { done: boolean; view: View };
  /** Shows viewers a question in place of the worker's screen, or withdraws it. */
  ask(params: { question: Question | null }): null;
  /** Makes the worker draw its whole screen again, by changing its size for a moment. */
  repaint(): null;
  stop(): null;
}

export type KeeperHandlers = {
  [Name in keyof KeeperRequests]: (
    ...params: Parameters<KeeperRequests[Name]>
  ) => ReturnType<KeeperRequests[Name]> | Promise<ReturnType<KeeperRequests[Name]>>;
};

export interface KeeperNotices {
  fact: NumberedFact;
  view: View;
}

/** A narrow screen squeezes the spaces out of a row. */
function unspaced(text: string): string {
  return text.replace(/\s/g, '');
}

export function isSafeToPress(view: View, awaitText: string | undefined, { cursor, edits }: Guard): boolean {
  const { rows, cursor: now } = view.screen;
  return (
    !view.typing &&
    (edits === undefined || edits === view.edits) &&
    (awaitText === undefined || rows.some((row) => unspaced(row).includes(unspaced(awaitText)))) &&
    (!cursor || (cursor.row === now.row && cursor.column === now.column && cursor.rowText === rows[now.row]))
  );
}

/** JSON-RPC in both directions, one document a line. */
export function openChannel(socket: Socket): JSONRPCServerAndClient {
  const channel = new JSONRPCServerAndClient(
    // A handler's error goes to the caller, so there is nothing to print here.
    new JSONRPCServer({ errorListener: () => undefined }),
    new JSONRPCClient((frame: unknown) => {
      if (socket.destroyed) throw new Error('the keeper connection is closed');
      socket.write(`${JSON.stringify(frame)}\n`);
    }),
  );
  const receive = async (text: string): Promise<void> => channel.receiveAndSend(JSON.parse(text));
  const lines = new LineSplitter(MAX_FRAME_BYTES, {
    line: (text) => void receive(text).catch((error: unknown) => socket.destroy(new Error(messageOf(error)))),
    overflow: () => socket.destroy(),
  });
  socket.on('data', (chunk: Buffer) => lines.push(chunk));
  socket.on('error', () => socket.destroy());
  socket.on('close', () => channel.rejectAllPendingRequests('the keeper connection is closed'));
  return channel;
}
