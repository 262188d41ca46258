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

/** How to point a vendor at a scripted model, and the tool calls that make it do things. */
export interface ScriptedVendor {
  setup(request: ScriptedRequest): ScriptedSetup;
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
