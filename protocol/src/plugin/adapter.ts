import type { Decision, DeliveryMode } from '../schemas/common.js';
import type { PermissionMode } from '../vocabulary.js';
import type {
  Action,
  CallReading,
  Delivery,
  Launch,
  Observation,
  ScreenReading,
  SetupCheck,
  Vendor,
} from './descriptions.js';
import type { Evidence, Screen } from './evidence.js';
import type { ScriptedVendor } from './scripted.js';

/** A stdio MCP server for the vendor to start. */
export interface ToolServer {
  name: string;
  command: string;
  args: string[];
  /** The variables of the worker's environment that must reach it. Their values are secret: name them, never copy them. */
  variables: string[];
  /** The names of its tools. */
  tools: string[];
}

/** The inputs that decide how a vendor is set up for a run. `crewd doctor` passes only these. */
export interface SetupRequest {
  /** The worker's working directory. It may not exist yet. */
  workspace: string;
  /** The main checkout of the repository. Its files are the best guide to a workspace that has yet to be made. */
  repository: string;
  permissionMode: PermissionMode;
  /** The user's `adapters.NAME.delivery`. With `channel`, report `unusable` in place of falling back. */
  delivery: DeliveryMode;
  /** The user's `extraArgs`. Place them where the vendor reads options. */
  extraArgs: string[];
  /** The variables that the worker inherits. */
  env: Record<string, string>;
  /** The content of each of `Adapter.settingsFiles`, by path. One that is missing or malformed is left out. */
  settings: Record<string, unknown>;
}

export interface LaunchRequest extends SetupRequest {
  /** Milliseconds since the epoch. A resumed session's transcript entries from before this are history. */
  at: number;
  /**
   * The directory in which `Launch.files` are written. It is outside the repository, and is removed with the worker.
   * The vendor must be able to read its `messages` directory, which holds prompts that are too long to paste.
   */
  directory: string;
  /**
   * The start of a shell command that relays its standard input as evidence. Append `notify NAME`, or `ask NAME` to
   * wait for a `reply` action and print it. It always exits 0, and prints nothing without a reply.
   */
  hookCommand: string;
  /** A Unix socket that carries JSON lines both ways, for code that the adapter injects into the vendor. */
  bridgeSocket: string;
  /** The path of an ES module whose default export is `ConnectBridge`, for injected code that has Node's API. */
  bridgeHelper: string;
  /**
   * A Unix socket that carries the bridge over HTTP, for injected code that can only fetch. `POST /bridge` takes a JSON
   * array of messages. `GET /bridge?after=N` answers `{messages, next}` as soon as there is a message, or after 20
   * seconds. Start with 0, then pass each `next`: until then the same messages are given again.
   */
  httpSocket: string;
  /**
   * Serves the tools with which a worker reaches its leader and its peers. Add it beside the user's own servers, with
   * its tools approved in every permission mode. Null unless the adapter has the `workerTools` capability.
   */
  workerTools: ToolServer | null;
  /** A fresh UUID, for a vendor that lets its caller name the session. */
  freshId: string;
  /** The session to continue, as a `session` observation named it. */
  resumeSessionId: string | null;
  /** With `Vendor.statesSessionCost`: what that session's runs have cost. Undefined for a session that Crew does not know. */
  sessionCostUsd?: number;
  model: string | null;
  /** The profile's options, already checked against `Adapter.startupOptions`. */
  options: Record<string, unknown>;
}

/** Injected code's connection to the host. It does not keep its process alive. */
export interface Bridge<Sent = unknown> {
  /** Sends a message, which the adapter gets as `bridge` evidence. It is dropped if the connection has closed. */
  send(message: Sent): void;
  /** Resolves when the connection has closed. */
  closed: Promise<void>;
}

/** Connects to `LaunchRequest.bridgeSocket`. `onMessage` gets the message of each `bridge` action and delivery. */
export type ConnectBridge<Sent = unknown, Received = unknown> = (
  socket: string,
  onMessage: (message: Received) => void,
) => Bridge<Sent>;

export interface Interpretation<State> {
  state: State;
  observations: Observation[];
  /** Asks for `wake` evidence at this time, in place of any earlier request. Omit it to ask for none. */
  wakeAt?: number;
}

export interface Prompt {
  messageId: string;
  text: string;
  /**
   * Equals `LaunchRequest.directory`. Name a prompt's file after `messageId`, so that the host recognises the receipt.
   */
  directory: string;
}

/** The `name` and `detail` of a `toolStarted`, or the `action` and `arguments` of an `approvalWanted`. */
export interface ToolCall {
  name: string;
  /** The exact text, with any secrets. */
  text: string;
  /** The same, parsed. Empty unless it is a JSON object. */
  input: Record<string, unknown>;
}

export interface ApprovalAnswer {
  key: string;
  /** The request's arguments as they were journaled, so with secrets redacted. */
  arguments: string;
  decision: Decision;
  /** The reason to give the model on a denial. */
  reason: string;
  /**
   * The attempt's number, from 0. The host asks again for an answer by keys if the request is still open a few seconds
   * later.
   */
  attempt: number;
}

/**
 * Describes one vendor CLI. The host does all the I/O: every function here is synchronous and pure, and takes and
 * returns plain JSON. A function that throws is reported by the plugin's name, and harms only its own run.
 *
 * `State` is stored, unredacted, with the events that it produced. Keep ids and counts in it, never text.
 */
export interface Adapter<State = unknown> {
  vendor: Vendor;
  /** A JSON Schema for a profile's options. A leader can set them, so none may widen permissions. */
  startupOptions: Record<string, unknown>;

  /**
   * The vendor's settings files that bear on a run. The host reads them into `settings`: as TOML or YAML if the name
   * ends so, else as JSON with comments. They may hold secrets, so copy none of their text into the state.
   */
  settingsFiles?(request: Omit<SetupRequest, 'settings'>): string[];
  /** Called before `launch`, and by `crewd doctor`. Without it, a `delivery` other than `auto` is refused. */
  checkSetup?(request: SetupRequest): SetupCheck;

  /** Called for each new or resumed session. The prompt comes later, through `deliver`. */
  launch(request: LaunchRequest): Launch;
  initialState(request: LaunchRequest): State;
  /** Turns one piece of evidence into observations. `state` is a copy, so it may be changed and returned. */
  interpret(state: State, evidence: Evidence): Interpretation<State>;
  readScreen(screen: Screen, state: State): ScreenReading;

  deliver(prompt: Prompt, state: State): Delivery;
  /** Stops the open turn. Needed for `steering: activeTurn`. */
  interrupt?(state: State): Action[];
  /** Empties the composer. Used only on a prompt of Crew's own that the vendor put back, and that nobody has edited. */
  clearComposer?(state: State): Action[];
  /** Needed for `approvals: controllable`. Return null if the vendor cannot take this answer yet. */
  answerApproval?(answer: ApprovalAnswer, state: State, screen: Screen): Action[] | null;
  /**
   * Says what a call does, for people and for `approvals.allow`. Return null for one that you do not know: it is then
   * shown as the vendor gave it.
   */
  readCall?(call: ToolCall): CallReading | null;
  /** Leaves a request with `details: onRequest` undecided, so that the vendor makes it again with nothing left out. */
  askInFull?(key: string, state: State): Action[];
  /** Returns the actions to perform before the host sends SIGTERM to the vendor's process group. */
  exit?(state: State): Action[];

  /** How conformance runs this vendor without an account. Without it, conformance cannot verify the adapter. */
  scripted?: ScriptedVendor;
}
