import type { ShellCommand } from './descriptions.js';

export interface MachineRequest {
  /** The machine's name in the user's config. */
  name: string;
  /** Its URL. The scheme is the plugin's name. */
  url: string;
  /** All that the command will get: a few basic variables, and those that the manifest or the config lists. */
  env: Record<string, string>;
  /** A short private path, the same at every call for this URL. The plugin may put a socket there, to share a connection. */
  socketPath: string;
}

/** Runs a private machine, so that conformance needs none of the user's. */
export interface MachineRehearsal {
  /** Starts one that keeps its files in `directory`. Gives its URL, and the variables to reach it with. */
  start(directory: string, env: Record<string, string>): Promise<Pick<MachineRequest, 'url' | 'env'>>;
  stop?(request: MachineRequest): Promise<void>;
}

/** Reaches other machines. Crew does everything there through the standard input and output of a shell. */
export interface Machine {
  /**
   * Gives the command that runs `sh` there, with no arguments and no terminal. It must pass every byte unchanged, and must
   * never prompt. Crew runs several at once. Throw if the URL cannot be used, with a message that says how to write it.
   */
  shell(request: MachineRequest): Promise<ShellCommand>;
  /** Makes the machine, for `crewd machine add`. It may be called again for a machine that exists. */
  create?(request: MachineRequest): Promise<void>;
  /** Gives the machine up, for `crewd machine remove`. One that is already gone is not an error. */
  dispose?(request: MachineRequest): Promise<void>;
  /** Without it, conformance can only try a machine that the user has added. */
  rehearsal?: MachineRehearsal;
}
