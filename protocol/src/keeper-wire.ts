// The messages between the daemon and a keeper. They are not part of the public protocol.
import type { Socket } from 'node:net';
import { JSONRPCClient, JSONRPCServer, JSONRPCServerAndClient } from 'json-rpc-2.0';
import { messageOf } from './errors.js';
import { LineSplitter } from './framing.js';
import type { Action } from './plugin/descriptions.js';
import type { BridgeMessage, HookCall, HookHangUp, Screen } from './plugin/evidence.js';

/** The version of these messages. Keepers outlive upgrades, so a daemon must support every released version. */
export const KEEPER_VERSION = 1;

/**
 * The variable that gives the daemon a conformance replay's socket. The daemon then starts no keeper: it writes the
 * control socket's path to the replay, and connects to that path once the replay has hung up.
 */
export const REPLAY_SOCKET_VARIABLE = 'CREW_REPLAY_SOCKET';

/** The limit on one hook payload or bridge message. A permission request carries the whole file that it would write. */
export const MAX_EVIDENCE_BYTES = 16 * 1024 * 1024;
/** The limit on a frame, which leaves room for the largest evidence after JSON escaping. */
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
  /** The launch's directory, which is removed when the keeper ends. */
  directory: string;
  sockets: KeeperSockets;
  orphanGraceMs: number;
  secrets: string[];
  /** The value of `Launch.bridgeClosed`. */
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
  /** True if the keeper ended the worker, in which case the exit status says nothing about its work. */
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

/** The screen and the viewers' activity. Only the latest view matters, so views are not numbered. */
export interface View {
  screen: Screen;
  typing: boolean;
  /** Counts a person's keys, apart from Esc, which can put nothing into a composer. */
  edits: number;
  viewers: number;
}

/** The conditions that must hold when keys are written. Keys are also never written while a person is typing. */
export interface Guard {
  cursor?: { row: number; column: number; rowText: string };
  edits?: number;
  /**
   * The number of the last fact that the daemon has interpreted. A later fact fails the guard, because it may make the
   * keys unnecessary.
   */
  lastFact?: number;
  /**
   * Holds back a person's keys, for two seconds at most, so that none becomes part of a message. `untilNextKeys`, for a
   * paste or a repeated Enter, holds them until the daemon's next keys. `untilTaken`, for a first Enter, holds them
   * until the vendor has removed the text at the cursor.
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
  /** Performs an action at most once for its id. `done` is false if a guard failed or the action has no receiver. */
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

/** Removes whitespace before a comparison, because a narrow screen drops the spaces from a row. */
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
