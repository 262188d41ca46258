// What the base `acp` needs to know of an agent that speaks the Agent Client Protocol.
import type { PermissionMode } from '../vocabulary.js';
import type { Adapter, LaunchRequest } from './adapter.js';

/** How an agent is put into one of Crew's permission modes. */
export interface AcpMode {
  args?: string[];
  env?: Record<string, string>;
  /** The id of one of the agent's own session modes. */
  mode?: string;
}

/** An agent, as `adapters.NAME.acp` in config describes it. */
export interface AcpAgent {
  command: string;
  /** What makes it speak the protocol on its standard input and output. */
  args?: string[];
  /** Set in every mode. */
  env?: Record<string, string>;
  /** A run in a mode that is missing here is refused. */
  modes: Partial<Record<PermissionMode, AcpMode>>;
  /** The product's name, the command that installs it, and the arguments that print its version. */
  title?: string;
  install?: string;
  versionArgs?: string[];
  /** What the token counts at the end of a turn cover. Without this they are not used. */
  tokens?: 'turn' | 'process';
  /** Set if its count of input tokens leaves out those of the cache. */
  tokensOmitCache?: boolean;
  /** Set if it asks before every read and search. The client then allows those. */
  asksAboutReads?: boolean;
  /** A regular expression for the titles of the requests after which it no longer asks, such as for a subagent. Only `max` allows them. */
  refusePattern?: string;
  /** A regular expression for an answer that is really an error, for an agent that reports errors as text. */
  errorPattern?: string;
}

/** An agent, as a package describes it. */
export interface AcpDescription
  extends
    AcpAgent,
    Partial<Pick<Adapter['vendor'], 'variables' | 'markers'>>,
    Pick<Adapter, 'settingsFiles' | 'checkSetup' | 'scripted'> {
  /** Gives what a mode needs beyond its entry in `modes`, where that depends on the launch. */
  modeFor?(request: LaunchRequest): AcpMode;
  /** Reads a call whose input the agent gives in a form of its own. It takes the place of the general reading. */
  readCall?: Adapter['readCall'];
}
