// The part of omp's extension API that Crew uses.
import type { ToolResult } from '@crewd/protocol';

export interface Theme {
  fg(colour: string, text: string): string;
}

export interface Component {
  render(width: number): string[];
  invalidate(): void;
}

export interface Context {
  hasUI: boolean;
  cwd: string;
  isIdle(): boolean;
  models: { list(): { provider: string; id: string }[] };
  sessionManager: {
    getSessionId(): string;
    getEntries(): { type: string; customType?: string; data?: unknown }[];
  };
  ui: {
    notify(text: string, level: 'info' | 'warning' | 'error'): void;
    setWidget(key: string, content: ((tui: unknown, theme: Theme) => Component) | undefined): void;
    /** Undefined on Esc, or when the signal aborts. */
    select(
      title: string,
      options: string[],
      settings: { initialIndex?: number; signal: AbortSignal },
    ): Promise<string | undefined>;
  };
}

export interface Tool {
  name: string;
  label: string;
  description: string;
  parameters: object;
  loadMode: 'essential';
  approval(input: Record<string, unknown>): string;
  execute(
    id: string,
    input: Record<string, unknown>,
    signal: AbortSignal | undefined,
    onUpdate: unknown,
    context: Context,
  ): Promise<ToolResult>;
}

export interface Omp {
  on(
    event: 'session_start' | 'session_switch' | 'session_branch' | 'session_shutdown',
    handler: (event: unknown, context: Context) => unknown,
  ): void;
  registerTool(tool: Tool): void;
  registerCommand(
    name: string,
    command: { description: string; handler(args: string, context: Context): Promise<void> },
  ): void;
  appendEntry(customType: string, data: unknown): void;
  sendMessage(
    message: { customType: string; content: string; display: boolean },
    options: { deliverAs: 'followUp' | 'nextTurn'; triggerTurn: boolean },
  ): void;
}
