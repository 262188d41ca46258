import type { DeliveryMode } from '../schemas/common.js';
import type { PermissionMode } from '../vocabulary.js';
import type { ScriptedToolCall, WireFormat } from './wire-format.js';

export interface ScriptedRequest {
  /** The scripted model's origin, such as `http://127.0.0.1:4000`. */
  modelUrl: string;
  /** A throwaway HOME. */
  home: string;
  /** Repositories in which the vendor must start without asking for trust. Their worktrees lie under their parent. */
  trusted: string[];
}

export interface ScriptedSetup {
  /** Dummy keys and offline switches. Each must match `Vendor.variables` or the base set. */
  env: Record<string, string>;
  /** Content by path, relative to the throwaway HOME. */
  files: Record<string, string>;
}

/**
 * One way in which people set the vendor up, as changes to `ScriptedVendor.setup`. Conformance tries a tall prompt, a
 * follow-up, an interrupt and an approval in it.
 */
export interface UserSetup {
  /** Lower-case words and hyphens, such as `vim-mode`. */
  name: string;
  /** Null unsets a variable. */
  env?: Record<string, string | null>;
  /** Content by path, absolute or relative to HOME. Each replaces a file of `setup`, and must be as it was afterwards. */
  files?: Record<string, string>;
  /** The user's `adapters.NAME` in `crew.json`. */
  config?: { delivery?: DeliveryMode; extraArgs?: string[]; env?: string[] };
  /** The way that prompts must take in it. */
  via?: 'channel' | 'paste';
  /** It cannot work: the run must be refused before the model gets a prompt, in words that hold this setting's name. */
  refusedFor?: string;
  /** It has a hook that refuses the first prompt that holds `word`, with `reason`, and lets a repeat of it through. */
  refusingHook?: { word: string; reason: string };
  /** It has a hook that keeps the first turn from ending, once, and tells the model `reason`. */
  blockingHook?: { reason: string };
  /** It would let the vendor act unasked, so a `readonly` run is also tried, with a write and a shell command. */
  widensPermissions?: boolean;
}

/** How to point a vendor at a scripted model, and the tool calls that make it do things. */
export interface ScriptedVendor {
  /** The vendor's own defaults, with no more changed than a run without an account needs. */
  setup(request: ScriptedRequest): ScriptedSetup;
  /** Other set-ups that people have. The first of `trusted` is the repository. The names must not depend on the request. */
  userSetups?(request: ScriptedRequest): UserSetup[];
  /** For a vendor that speaks none of Anthropic Messages, OpenAI Responses and OpenAI Chat. These are tried first. */
  wireFormats?: WireFormat[];
  /** Whether it stops at a dialog when its directory is not among `trusted`. */
  hasStartupDialog: boolean;
  /**
   * Files of its user's, by path from HOME, that make it pass `instruction` to its model. Add a settings file that
   * `setup` does not write, if it has one: a run must leave each of these as it is.
   */
  personalFiles(instruction: string): Record<string, string>;
  /** Runs a shell command, in a way that needs approval in the `default` permission mode. Needed for `approvals`. */
  shell?(command: string, permissionMode?: PermissionMode): ScriptedToolCall;
  /** Creates a file at an absolute path: unasked in the `default` permission mode, and not at all in `readonly`. */
  write(path: string, content: string): ScriptedToolCall;
  /** Calls a tool, such as `crew_send`, of `LaunchRequest.workerTools`, whose name is `crew_worker`. Needed for `workerTools`. */
  workerTool?(name: string, input: Record<string, unknown>): ScriptedToolCall;
  /** Starts a subagent, in the background where the vendor can. Needed for `nested`. */
  subagent?(prompt: string): ScriptedToolCall;
  /** How a subagent hands in its result, if not by plain text. */
  subagentResult?(text: string): ScriptedToolCall;
}
