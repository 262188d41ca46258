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
  /** Content by path, to be committed to the scratch repository. A vendor may ask for trust only if such a file is there. */
  repositoryFiles?: Record<string, string>;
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
  /**
   * File contents by path, absolute or relative to HOME. Each replaces a file of `setup`, and a run must leave it
   * unchanged.
   */
  files?: Record<string, string>;
  /** The user's `adapters.NAME` in `crew.json`. */
  config?: { delivery?: DeliveryMode; extraArgs?: string[]; env?: string[] };
  /** The delivery route that prompts must take in this set-up. */
  via?: 'channel' | 'paste';
  /**
   * Set if this set-up cannot work. The run must be refused before the model gets a prompt, with a message that
   * contains this setting's name.
   */
  refusedFor?: string;
  /** Set if a hook refuses the first prompt that contains `word`, with `reason`, and accepts a repeat of it. */
  refusingHook?: { word: string; reason: string };
  /** Set if a hook keeps the first turn from ending, once, and tells the model `reason`. */
  blockingHook?: { reason: string };
  /**
   * Set if this set-up lets the vendor act without asking. Conformance then also tries a write and a shell command in a
   * `readonly` run.
   */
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
  /** The HTTP status for a quota error, if the vendor retries the usual one for long. */
  quotaStatus?: number;
  /** Has the scenario for `readonly` try `shell` as well as `write`. */
  triesReadonlyShell?: boolean;
  /** Whether the vendor stops at a dialog when its directory is not among `trusted`. */
  hasStartupDialog: boolean;
  /**
   * Returns user files, by path from HOME, that make the vendor pass `instruction` to its model. Add a settings file
   * that `setup` does not write, if the vendor has one. A run must leave each of these files unchanged.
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
