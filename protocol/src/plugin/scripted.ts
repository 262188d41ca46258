import type { PermissionMode } from '../vocabulary.js';

export interface ScriptedRequest {
  /** The scripted model's origin, such as `http://127.0.0.1:4000`. */
  modelUrl: string;
  /** A throwaway HOME. */
  home: string;
  /** Directories in which the vendor must start without asking for trust. */
  trusted: string[];
}

export interface ScriptedSetup {
  /** Dummy keys and offline switches. Each must match `Vendor.variables` or the base set. */
  env: Record<string, string>;
  /** Content by path, relative to the throwaway HOME. */
  files: Record<string, string>;
}

/** A call of one of the vendor's own tools, as its model would make it. */
export interface ScriptedToolCall {
  name: string;
  input: Record<string, unknown>;
}

/** How to point a vendor at a scripted model, and the tool calls that make it do things. */
export interface ScriptedVendor {
  setup(request: ScriptedRequest): ScriptedSetup;
  /** Runs a shell command, in a way that needs approval in the `default` permission mode. */
  shell(command: string, permissionMode?: PermissionMode): ScriptedToolCall;
  /** Creates a file at an absolute path. */
  write(path: string, content: string): ScriptedToolCall;
  /** Calls one of `LaunchRequest.workerTools`, such as `crew_send`. Needed for `workerTools`. */
  workerTool?(name: string, input: Record<string, unknown>): ScriptedToolCall;
  /** Starts a subagent, in the background where the vendor can. */
  subagent?(prompt: string): ScriptedToolCall;
  /** How a subagent hands in its result, if not by plain text. */
  subagentResult?(text: string): ScriptedToolCall;
}
