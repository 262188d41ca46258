import { Type } from 'typebox';
import type { Static, TNull, TObject, TProperties, TSchema, TUnion } from 'typebox';
import { LIMITS } from '../limits.js';
import { PERMISSION_MODES, RUN_STATES } from '../vocabulary.js';

declare const redactedBrand: unique symbol;

/** Free text that has been through the redactor. The journal's events accept no other. */
export type Redacted = string & { readonly [redactedBrand]: true };

/**
 * An object schema that refuses unknown keys. Use it for Crew's inputs only: its outputs may gain keys in later
 * releases.
 */
export function Strict<Properties extends TProperties>(properties: Properties): TObject<Properties> {
  return Type.Object(properties, { additionalProperties: false });
}

export function Nullable<Schema extends TSchema>(schema: Schema): TUnion<[Schema, TNull]> {
  return Type.Union([schema, Type.Null()]);
}

export const RedactedText = Type.Unsafe<Redacted>(Type.String());
export const Id = Type.String({ pattern: '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$', title: 'a lower-case UUID' });
export const IdPrefix = Type.String({ pattern: '^[0-9a-f-]{1,36}$', title: 'the start of an id' });
export const Name = Type.String({
  minLength: 1,
  maxLength: LIMITS.nameChars,
  pattern: '^[^\\u0000-\\u001f\\u007f-\\u009f]*$',
  title: 'text without control characters',
});
/** A name that can be typed without quotes, and that git takes as part of a ref. */
export const RunName = Type.String({
  maxLength: 40,
  pattern: '^(?!.*\\.lock$)[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$',
  title: 'letters and digits, joined by "-", "_" or ".", and not ending in ".lock"',
});
/** Where a run may go: a machine's name, `local` or `any`. */
export const MachineName = Type.String({
  maxLength: 40,
  pattern: '^[A-Za-z0-9]+([._-][A-Za-z0-9]+)*$',
  title: 'letters and digits, joined by "-", "_" or "."',
});
export const Dollars = Type.Number({ minimum: 0 });
export const OnApproval = Type.Enum(['wait', 'deny', 'fail']);
export const Note = Type.String({ maxLength: LIMITS.detailChars });
export const Timestamp = Type.String({ description: 'RFC 3339, in UTC' });
export const Count = Type.Integer({ minimum: 0, maximum: Number.MAX_SAFE_INTEGER });
export const JsonObject = Type.Record(Type.String(), Type.Unknown());
export const Variables = Type.Record(Type.String(), Type.String());
export const VariableName = Type.String({
  pattern: '^[A-Za-z_][A-Za-z0-9_]*\\*?$',
  title: 'a variable name, or a prefix and *',
});
export const Version = Type.Object({ major: Count, minor: Count });

export const RunStateName = Type.Enum(RUN_STATES);
export const PermissionModeName = Type.Enum(PERMISSION_MODES);
export const WorkspaceMode = Type.Enum(['shared', 'gitWorktree', 'copy']);
export const RequestedWorkspaceMode = Type.Enum(['shared', 'isolated', 'gitWorktree', 'copy']);

export const Placement = Type.Enum(['splitRight', 'splitDown', 'tab', 'workspace', 'window']);
export type Placement = Static<typeof Placement>;

export const DisplayPreference = Strict({
  ordered: Type.Optional(Type.Array(Name, { maxItems: 16 })),
  placement: Type.Optional(Placement),
});

export const Directory = Type.String({ minLength: 1, maxLength: 4096, pattern: '^[^\\u0000]*$', title: 'a path' });

/** The client on whose behalf the daemon goes on with something. */
export const Requester = Type.Object({ role: Type.Enum(['leader', 'operator']), id: Type.String() });

const Call = { method: Type.String(), params: JsonObject };

/** Something that a person can do, as data. A page makes a button of it, and the command line a hint. */
export const Action = Type.Object({
  label: Type.String(),
  ...Call,
  /** The param that the person must fill in. */
  input: Type.Optional(Type.Enum(['payload', 'prompt', 'maxCostUsd'])),
  /** The calls that must succeed before it, in order. */
  first: Type.Optional(Type.Array(Type.Object(Call))),
  /** What its command names, if its params do not say. */
  subject: Type.Optional(Type.String()),
});
export type Action = Static<typeof Action>;

export const TurnOutcome = Type.Enum(['normal', 'interrupted', 'apiError', 'quota']);
export type TurnOutcome = Static<typeof TurnOutcome>;

/** How a turn settled: as its adapter reported, or `unreadable` if the adapter failed to read its answer or its end. */
export const SettledOutcome = Type.Enum([...TurnOutcome.enum, 'unreadable']);
export type SettledOutcome = Static<typeof SettledOutcome>;

/** How a journaled answer differs from what the worker said. Each key is absent if there is nothing to tell. */
export const AnswerChanges = {
  /** How many secrets were replaced. */
  redactions: Type.Optional(Count),
  /** Whether its end was cut, to fit the journal's limit. */
  isCut: Type.Optional(Type.Boolean()),
};

/** How prompts are to reach a vendor. `auto` prefers its channel, and falls back to pasting. */
export const DeliveryMode = Type.Enum(['auto', 'channel', 'paste']);
export type DeliveryMode = Static<typeof DeliveryMode>;

export const DeliveryRoute = Type.Enum(['channel', 'paste']);

export const Decision = Type.Enum(['approve', 'deny']);
export type Decision = Static<typeof Decision>;

/** Input includes cached input. What the vendor does not report is null, never an estimate. */
export const Usage = Type.Object({
  inputTokens: Nullable(Count),
  cachedInputTokens: Nullable(Count),
  outputTokens: Nullable(Count),
  costUsd: Nullable(Type.Number({ minimum: 0 })),
});
export type Usage = Static<typeof Usage>;

export const Quick = Type.Boolean({
  description: 'Waits for no workspace to be looked at. An event tells of each that is',
});

export const PageRequest = {
  limit: Type.Optional(Type.Integer({ minimum: 1, maximum: LIMITS.pageItems })),
  cursor: Type.Optional(Type.String({ pattern: '^[0-9]{1,15}$', title: 'the nextCursor of an earlier page' })),
};
export const PageResult = { nextCursor: Nullable(Type.String()) };

/** The sequence number of the last event that a call journaled. */
export const Journaled = { sequence: Count };
