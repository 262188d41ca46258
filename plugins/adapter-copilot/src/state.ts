import type { LaunchRequest, TurnOutcome } from '@crewd/protocol/plugin';
import { deliveryFor, mustAsk, selfApproval, settingsOf, stateDirectory } from './setup.js';

export interface State {
  launchedAt: number;
  stateDirectory: string;
  /** The session that Copilot was launched with. */
  firstSessionId: string | null;
  /** For each session whose transcript is followed, the time before which its entries are history. */
  sessions: Record<string, number>;
  /** The events that the extension reported in the last millisecond that it covered. */
  reportedIds: string[];

  /** `awaited`: the extension has yet to say hello, at the start or in a new session. */
  channel: 'off' | 'awaited' | 'up';
  /** Why prompts first go the way that they do. Null once that has been reported. */
  firstReason: string | null;
  /** The setting that makes the run fail, in place of pasting, if the channel is missing. */
  channelNeededFor: 'delivery' | 'defaultPermissionMode' | null;
  helloDueAt: number | null;
  /** The session whose events come from the extension, and the time of the last one. */
  live: { sessionId: string; at: number } | null;

  /** The session that a person began with `/new`, while the extension stays with the one before it. */
  shownSessionId: string | null;
  mustAsk: boolean;
  /** Whether Copilot switches to its auto model by itself when it is rate limited. */
  switchesModel: boolean;
  hasHadPrompt: boolean;
  /** Whether Crew's hooks run. An administrator can turn them off. */
  hasHooks: boolean;
  /** Whether a person has closed the session, and without hooks nothing names the next one. */
  hasLostSession: boolean;

  isBusy: boolean;
  /** Whether a model call or its tools are in progress. */
  isInCall: boolean;
  /** Whether the last turn was interrupted, and nothing has begun since. */
  wasAborted: boolean;
  /** What has happened to the latest prompt in the user's hooks. `handled`: a hook answers it in the model's place. */
  promptHook: 'running' | 'aborted' | 'handled' | null;
  /** How the turn has ended if Copilot records nothing more, and when to conclude that. */
  quietEnd: { outcome: TurnOutcome; resetsAt?: number; dueAt?: number } | null;
  /** When the quota that the last model call found used up is renewed. */
  quotaResetsAt: number | null;
  /** The background subagents that the main agent has not yet been woken for. */
  unannounced: string[];
  /** Open permission requests, oldest first, which is the order of their dialogs. */
  asks: string[];
}

/** Version 0.1.0 of this adapter stored only these, and its workers may outlive an upgrade. */
export type StoredState = Partial<State> & Pick<State, 'launchedAt' | 'stateDirectory' | 'sessions'>;

export function withDefaults(stored: StoredState): State {
  const hasSession = Object.keys(stored.sessions).length > 0;
  return {
    firstSessionId: null,
    reportedIds: [],
    channel: 'off',
    firstReason: 'an earlier version of Crew launched it',
    channelNeededFor: null,
    helloDueAt: null,
    live: null,
    shownSessionId: null,
    mustAsk: false,
    switchesModel: false,
    hasHadPrompt: hasSession,
    hasHooks: hasSession,
    hasLostSession: false,
    isBusy: false,
    isInCall: false,
    wasAborted: false,
    promptHook: null,
    quietEnd: null,
    quotaResetsAt: null,
    unannounced: [],
    asks: [],
    ...stored,
  };
}

export function initialState(request: LaunchRequest): State {
  const { via, reason } = deliveryFor(request);
  const forPermissions = selfApproval(request) ? 'defaultPermissionMode' : null;
  return withDefaults({
    launchedAt: request.at,
    stateDirectory: stateDirectory(request),
    firstSessionId: request.resumeSessionId ?? request.freshId,
    sessions: {},
    channel: via === 'channel' ? 'awaited' : 'off',
    firstReason: reason,
    channelNeededFor: request.delivery === 'channel' ? 'delivery' : forPermissions,
    mustAsk: mustAsk(request),
    switchesModel: settingsOf(request).continueOnAutoMode === true,
  });
}
