import { Type } from 'typebox';
import type { Static } from 'typebox';
import {
  Decision,
  DeliveryRoute,
  Name,
  Nullable,
  PermissionModeName,
  Placement,
  Strict,
  TurnOutcome,
  Usage,
  VariableName,
  Variables,
} from '../schemas/common.js';

const { Literal, Optional } = Type;
const Text = Type.String();
const Path = Type.String({ pattern: '^/', maxLength: 4096, title: 'an absolute path' });

/** File contents by path, relative to the run's directory. The files are written 0600 and removed with the worker. */
const Files = Type.Record(Type.String(), Text);

/** How to start the vendor. The host supplies the program and the working directory. */
export const Launch = Strict({
  args: Type.Array(Text),
  /**
   * A program, by its absolute path, and its arguments, to run on the terminal in the vendor's place. The vendor's
   * program and `args` follow these. It must exit as the vendor does; the host ends whatever it leaves running.
   */
  wrapper: Optional(Type.Array(Text, { minItems: 1 })),
  /**
   * More of the caller's variables to pass on, such as those that the user's settings name. The syntax is that of
   * `Vendor.variables`.
   */
  variables: Optional(Type.Array(VariableName)),
  /** Set over the inherited variables. */
  env: Optional(Variables),
  files: Optional(Files),
  /** Given as `bridge` evidence whenever the connection to `bridgeSocket` closes. */
  bridgeClosed: Optional(Type.Unknown()),
});
export type Launch = Static<typeof Launch>;

/** What a vendor's set-up means for a run, as far as that can be told before it starts. */
export const SetupCheck = Type.Union([
  /**
   * The run can start, and `via` is the delivery route to try first. `reason` completes "because", as in "its hooks
   * module is allowed". `noWorkerTools` also completes "because": set it if the set-up allows no further MCP server,
   * and the run starts without worker tools, with a warning.
   */
  Strict({ via: DeliveryRoute, reason: Text, noWorkerTools: Optional(Text) }),
  /** The run cannot work. `refusal` names the setting and where it is set, and `remedy` is a sentence. */
  Strict({ refusal: Text, remedy: Text }),
]);
export type SetupCheck = Static<typeof SetupCheck>;

export const SettingsFiles = Type.Array(Path, { maxItems: 64 });

/** Something for the host to do to the worker. Each is done at most once. */
export const Action = Type.Union([
  /** Presses keys once no person is typing and `awaitText`, if given, is on a row. The match ignores whitespace. */
  Strict({ type: Literal('keys'), keys: Text, awaitText: Optional(Text) }),
  /** Gives a waiting `ask` hook its standard output. */
  Strict({ type: Literal('reply'), callId: Name, output: Text }),
  Strict({ type: Literal('bridge'), message: Type.Unknown() }),
]);
export type Action = Static<typeof Action>;

export const Actions = Type.Array(Action);

/** How to hand the vendor one prompt as literal text. */
export const Delivery = Type.Union([
  /**
   * The host types `keys` into an empty composer, and presses `submit` only once the screen shows them there. It
   * presses `submit` again while they stay there, until `promptSubmitted`, `promptReceived` or `promptRefused`.
   */
  Strict({ via: Literal('composer'), keys: Text, submit: Text, files: Optional(Files) }),
  Strict({ via: Literal('bridge'), message: Type.Unknown(), files: Optional(Files) }),
]);
export type Delivery = Static<typeof Delivery>;

/** What the screen shows. It decides only whether typing is safe and whether a person is needed. */
export const ScreenReading = Type.Union([
  /** An empty composer. */
  Strict({ shows: Literal('composer') }),
  /** A composer with text in it. */
  Strict({ shows: Literal('draft') }),
  /** A question for a person. `detail` names it: "the folder trust dialog". */
  Strict({ shows: Literal('dialog'), detail: Text }),
  /** Any other screen. If it persists, the host reports an unknown dialog. */
  Strict({ shows: Literal('other') }),
]);
export type ScreenReading = Static<typeof ScreenReading>;

/** What evidence means. Text is given as the vendor had it: the host redacts. Leave hidden reasoning out. */
export const Observation = Type.Union([
  /** The vendor has started. No prompt is delivered before this, nor while `readScreen` still sees a dialog. */
  Strict({ type: Literal('ready') }),
  /**
   * How prompts reach the vendor from now on; report it before `ready`, and again when it changes. With `channel`, only
   * a dialog holds a prompt back: a draft, a person's typing and an unknown screen do not. `reason` completes "because".
   */
  Strict({ type: Literal('delivery'), via: DeliveryRoute, reason: Text }),
  /** The vendor cannot be supervised as it is set up. The run fails at once, with `detail`, which names the setting. */
  Strict({ type: Literal('unusable'), detail: Text }),
  /** The id that would resume this conversation. Report it again when it changes. */
  Strict({ type: Literal('session'), sessionId: Name }),
  /**
   * Asks for a file's content as evidence. It need not exist yet, and asking twice is harmless. A `transcript` is
   * JSON lines, each given once; a `status` file is one JSON document, given whenever it changes.
   *
   * For a file whose name cannot be known, `path` is a directory and `matching` a path below it in which `*` stands for
   * any part of one name. The oldest match is followed, once there is one, and no other after it. If the vendor may
   * replace the file, ask again under a new tag, which is read from its start.
   */
  Strict({
    type: Literal('follow'),
    path: Path,
    matching: Optional(Name),
    tag: Name,
    format: Type.Enum(['transcript', 'status']),
  }),
  /** Stops following a file. */
  Strict({ type: Literal('unfollow'), tag: Name }),
  /**
   * The vendor has the prompt that was just delivered, but has yet to accept it: its hooks run, or it compacts first.
   * The host presses no more keys for it, and waits ten minutes for `promptReceived` or `promptRefused`.
   */
  Strict({ type: Literal('promptSubmitted') }),
  /**
   * The vendor took a prompt, from Crew or from a person. Starts a turn unless one is open. Never journaled. Give
   * `messageId` where the evidence tells it, or null for a prompt that is not Crew's; without it, the text is compared.
   */
  Strict({ type: Literal('promptReceived'), text: Text, messageId: Optional(Nullable(Name)) }),
  /**
   * The vendor refused a prompt before its model got it, as when a user's hook blocks it. If the prompt was Crew's, its
   * message fails with `detail` and is never submitted again. `promptRestored` means that the prompt may be back in the
   * composer.
   *
   * `reasonOnScreen` is for a vendor that only draws the reason: a regular expression for the screen's rows, joined by
   * line breaks. The match of its first group is added to `detail`.
   */
  Strict({
    type: Literal('promptRefused'),
    detail: Text,
    reasonOnScreen: Optional(Text),
    messageId: Optional(Nullable(Name)),
    promptRestored: Optional(Type.Boolean()),
  }),
  /** The vendor went to work by itself, say when a background job ended. Starts a turn unless one is open. */
  Strict({ type: Literal('turnStarted') }),
  /**
   * What the main agent said. The turn's last message is its answer. Adjacent pieces with one `partOf` are joined
   * before they are redacted and journaled.
   */
  Strict({ type: Literal('text'), text: Text, partOf: Optional(Name) }),
  Strict({ type: Literal('toolStarted'), callId: Name, name: Name, detail: Optional(Text) }),
  Strict({ type: Literal('toolEnded'), callId: Name, ok: Type.Boolean(), detail: Optional(Text) }),
  /**
   * One item of the run's usage, such as a model call. A later report with the same `key` replaces it, also after a
   * resume. `State` starts afresh with each launch, so a key that is a counter must also hold `LaunchRequest.freshId`.
   */
  Strict({
    type: Literal('usage'),
    key: Name,
    usage: Type.Partial(Usage),
    /** For an estimate of the cost: the model, and how many of the input tokens were written to its cache. */
    model: Optional(Name),
    cacheWriteTokens: Optional(Type.Integer({ minimum: 0 })),
  }),
  /**
   * The vendor waits for permission. `key` is the adapter's own handle for the request. Set `isShown` if a vendor with
   * `hidesApprovals` does draw a dialog for this request. `directory` is where the call would run, if the vendor says
   * so outside `arguments`. Set `details` if the vendor leaves out where or how a command would run: `onRequest` if
   * `Adapter.askInFull` can get that, else `hidden`. No entry of `approvals.allow` admits such a request as it is.
   */
  Strict({
    type: Literal('approvalWanted'),
    key: Name,
    action: Text,
    arguments: Text,
    isShown: Optional(Type.Boolean()),
    directory: Optional(Text),
    details: Optional(Type.Enum(['onRequest', 'hidden'])),
  }),
  /**
   * The vendor no longer waits on that request, which was answered in the pane or ended with its turn. Give `decision`
   * if the evidence says what a person chose.
   */
  Strict({ type: Literal('approvalClosed'), key: Name, decision: Optional(Decision) }),
  Strict({ type: Literal('subagentStarted'), id: Name }),
  Strict({ type: Literal('subagentEnded'), id: Name }),
  /**
   * The turn is over. Ignored unless one is open. `promptRestored`: the prompt may be back in the composer.
   * `afterSubagents`: only the main agent is done, so the host ends the turn a moment after the last subagent has
   * ended, unless `turnStarted` says by then that the main agent has gone on. `resetsAt`: when a quota that ran out is
   * renewed, in milliseconds since the epoch.
   */
  Strict({
    type: Literal('turnEnded'),
    outcome: TurnOutcome,
    detail: Optional(Text),
    promptRestored: Optional(Type.Boolean()),
    afterSubagents: Optional(Type.Boolean()),
    resetsAt: Optional(Type.Number({ minimum: 0, maximum: 8.64e15 })),
  }),
  /** The evidence was not in the shape that the adapter knows. Sets `protocolUnhealthy`. */
  Strict({ type: Literal('unreadable'), detail: Text }),
]);
export type Observation = Static<typeof Observation>;

export const Interpretation = Strict({
  state: Type.Unknown(),
  observations: Type.Array(Observation),
  wakeAt: Optional(Type.Number()),
});

export const Availability = Type.Union([
  Strict({
    available: Literal(true),
    /** Whether the caller is inside this display now. */
    active: Optional(Type.Boolean()),
    version: Optional(Name),
    dimensions: Optional(Strict({ columns: Type.Integer(), rows: Type.Integer() })),
  }),
  Strict({ available: Literal(false), reason: Text }),
]);
export type Availability = Static<typeof Availability>;

export const OpenedPane = Strict({
  /** The display's own name for the pane, which is journaled. Null when it opened none. */
  paneRef: Nullable(Name),
  placement: Nullable(Placement),
  /** Whatever else the display needs to find the pane again. It is stored unredacted, so it must hold no secret. */
  handle: Optional(Type.Record(Type.String(), Type.String({ maxLength: 4096 }), { maxProperties: 16 })),
});
export type OpenedPane = Static<typeof OpenedPane>;

export const Vendor = Strict({
  /** The product's name, for messages. */
  title: Name,
  /** The program, looked up on the caller's PATH unless config sets `bin`. */
  command: Name,
  /** The command that installs it, shown when it is missing. Empty if it is not known. */
  install: Text,
  /** Arguments that make it print its version without a model call. */
  versionArgs: Type.Array(Text),
  /** The caller's variables that it needs, beyond the base set. A trailing `*` matches a prefix. */
  variables: Type.Array(Name),
  /** Variables that only mark a process as running inside this vendor. No worker inherits them. */
  markers: Optional(Type.Array(Name)),
  /** The permission modes that `launch` can enforce, if not all three. The host refuses a run in any other mode. */
  permissionModes: Optional(Type.Array(PermissionModeName, { minItems: 1 })),
  /** For a vendor that gives no evidence before its first prompt: it is ready once its screen shows a composer. */
  readyOnComposer: Optional(Type.Boolean()),
  /** For a vendor that draws nothing while it waits for an approval: the pane then shows the request itself. */
  hidesApprovals: Optional(Type.Boolean()),
  /** For a vendor that states the cost of its whole session: the host then gives `LaunchRequest.sessionCostUsd`. */
  statesSessionCost: Optional(Type.Boolean()),
  /** How long the vendor may take to confirm a prompt before the delivery counts as unknown. */
  receiptTimeoutMs: Optional(Type.Integer({ minimum: 1, maximum: 3_600_000 })),
});
export type Vendor = Static<typeof Vendor>;

const Fields = Type.Record(Type.String(), Type.Unknown());
const CALL_PARTS = {
  /** Where it runs: an absolute path, or one relative to the worker's own directory. */
  directory: Optional(Text),
  /** The model's own words about the call. They must have no effect on it. */
  description: Optional(Text),
  /** The inputs that cannot change what it does, such as a time limit. They are shown, and rules ignore them. */
  harmless: Optional(Fields),
  /** Every other input, known or not. They are shown, and no entry of `approvals.allow` admits a command that has any. */
  rest: Optional(Fields),
};

/** What a tool call does. It replaces the call's JSON where a person approves it, so it must leave out no input. */
export const CallReading = Type.Union([
  /** `command` is the exact text that a POSIX shell will run. */
  Strict({ command: Text, ...CALL_PARTS }),
  /** Reads as `edit src/a.ts`. `body` is shown under that, such as a diff. */
  Strict({ verb: Name, targets: Type.Array(Text), body: Optional(Text), ...CALL_PARTS }),
]);
export type CallReading = Static<typeof CallReading>;

/** A command whose standard input and output are those of a shell on another machine. */
export const ShellCommand = Type.Object({
  argv: Type.Array(Type.String(), { minItems: 1 }),
  /** Its whole environment. By default it is that of the request. */
  env: Type.Optional(Type.Record(Type.String(), Type.String())),
  /** What a person should try if the command fails, as a sentence. */
  remedy: Type.Optional(Type.String()),
});
export type ShellCommand = Static<typeof ShellCommand>;
