// The part of Claude Code's API for hooks modules that Crew's module uses.
import type { Block, Ending, TokenCounts } from './messages.js';

export interface SessionState {
  status: 'busy' | 'waiting' | 'idle';
  waitingFor?: string;
}

export interface Engine {
  http: {
    fetch(url: string, options: { method?: string; body?: string; socketPath: string }): Promise<{ text: string }>;
  };
  clock: { sleep(ms: number): Promise<void> };
  prompt: { submit(prompt: { text: string; asUser: true }): Promise<{ drop?: string }> };
  turn: { abort(turn: { turnId: string }): Promise<void> };
  tool: { call(call: { tool: 'TaskStop'; task_id: string }): Promise<unknown>; list(): Promise<{ name: string }[]> };
  session: {
    id(): Promise<string>;
    info(): Promise<{ state?: SessionState }>;
    usage(): Promise<{
      cost?: { usd: number; hasUnknownPrice?: true };
      rateLimits: { percentUsed: number; resetsAt?: string }[];
    }>;
  };
}

export interface Origin {
  kind: string;
  name?: string;
  model?: string;
}

/** Set on a subagent's events. */
interface Loop {
  agentId?: string;
}

export interface Row extends Loop {
  door: string;
  origin: Origin;
  message: { content: Block[] };
}

/** Each event, and what passing it on resolves to. */
interface Events {
  'session.start': [object, unknown];
  'session.end': [{ reason: string }, unknown];
  'session.stop': [object, unknown];
  'session.state': [SessionState, unknown];
  'session.append': [Row, unknown];
  'prompt.submit': [{ text: string; origin: Origin; turnId?: string }, { drop?: string }];
  'turn.start': [Loop & { turnId: string }, unknown];
  'turn.complete': [Loop & { reason: Ending['reason']; refusal?: { explanation: string | null } }, unknown];
  'tool.call': [object, { result?: { backgroundedByTurnAbort?: boolean; backgroundTaskId?: string } }];
  'tool.check': [{ tool: string; isReadOnly?: true }, { decision: 'allow' | 'ask' | 'deny'; reason?: string }];
  'tool.run': [{ tool_use_id: string }, unknown];
  'classic.Stop': [{ background_tasks?: { id: string; type: string }[] }, unknown];
  'classic.StopFailure': [{ error?: string; agent_id?: string }, unknown];
}

export type Step = Loop & { turnId: string; index: number };
export type Stream = AsyncGenerator<unknown, { usage: TokenCounts | null }>;

export interface On {
  (name: 'turn.step', handler: ($: Engine, event: Step, next: (event: Step) => Stream) => Stream): void;
  <Name extends keyof Events>(
    name: Name,
    handler: (
      $: Engine,
      event: Events[Name][0],
      next: (event: Events[Name][0]) => Promise<Events[Name][1]>,
    ) => Promise<Events[Name][1]>,
  ): void;
}
