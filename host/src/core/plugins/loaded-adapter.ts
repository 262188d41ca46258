import { RpcError } from '@crewd/protocol';
import type {
  Action,
  Adapter,
  AdapterManifest,
  ApprovalAnswer,
  CallReading,
  Delivery,
  Evidence,
  Interpretation,
  Launch,
  LaunchRequest,
  Prompt,
  Screen,
  ScreenReading,
  SetupCheck,
  SetupRequest,
  Vendor,
} from '@crewd/protocol/plugin';
import { problemOf } from '@crewd/protocol/validate';
import { namesOf } from './catalog.js';
import type { PluginPackage } from './catalog.js';
import { PluginGuard } from './plugin-guard.js';

/**
 * The limit on an adapter's state, which is stored with every batch of evidence and should hold only ids and counts.
 */
const MAX_STATE_CHARS = 256 * 1024;

const REQUIRED = ['launch', 'initialState', 'interpret', 'readScreen', 'deliver'] as const;

/** An interpreter's state as JSON. The host never looks inside, and each call gets its own copy. */
export type StateJson = string;

function objectIn(text: string): Record<string, unknown> {
  try {
    return /^\s*\{/.test(text) ? (JSON.parse(text) as Record<string, unknown>) : {};
  } catch {
    return {};
  }
}

/** An adapter whose every answer has been checked. */
export class LoadedAdapter {
  readonly name: string;
  readonly vendor: Vendor;
  private readonly guard: PluginGuard;

  constructor(
    readonly plugin: PluginPackage<AdapterManifest>,
    readonly definition: Adapter,
  ) {
    this.name = plugin.manifest.name;
    this.guard = new PluginGuard(plugin);
    this.vendor = this.guard.checked('vendor', 'Vendor', () => definition.vendor);
    this.guard.call('loading', () => {
      const missing = REQUIRED.filter((name) => typeof definition[name] !== 'function');
      if (missing.length > 0) throw new Error(`it has no ${missing.join(', ')}`);
    });
  }

  /** Gives this adapter's part of a profile's `startupOptions`, under any of its names. */
  optionsIn(startupOptions: Record<string, unknown>): Record<string, unknown> {
    return Object.assign({}, ...namesOf(this.plugin.manifest).map((name) => startupOptions[name])) as Record<
      string,
      unknown
    >;
  }

  async checkOptions(options: Record<string, unknown>): Promise<void> {
    const { required } = this.definition.startupOptions ?? {};
    if (Object.keys(options).length === 0 && required === undefined) return;
    const { compileSchema } = await import('./schema-compiler.js');
    const validate = this.guard.call('startupOptions', () => compileSchema(this.definition.startupOptions));
    if (validate(options)) return;
    const { path, message } = problemOf(validate.errors!);
    const prefix = `$.startupOptions.${this.name}`;
    throw new RpcError('bad_params', prefix + message.slice(1), "See the adapter's README for its options.", {
      path: prefix + path.slice(1),
    });
  }

  settingsFiles(request: Omit<SetupRequest, 'settings'>): string[] {
    return this.guard.checked(
      'settingsFiles',
      'SettingsFiles',
      () => this.definition.settingsFiles?.(structuredClone(request)) ?? [],
    );
  }

  /** Undefined for an adapter that has no such check. */
  checkSetup(request: SetupRequest): SetupCheck | undefined {
    if (!this.definition.checkSetup) return undefined;
    return this.guard.checked('checkSetup', 'SetupCheck', () => this.definition.checkSetup!(structuredClone(request)));
  }

  launch(request: LaunchRequest): Launch {
    return this.guard.checked('launch', 'Launch', () => this.definition.launch(structuredClone(request)));
  }

  initialState(request: LaunchRequest): StateJson {
    const state = this.guard.call('initialState', () => this.definition.initialState(structuredClone(request)));
    return this.serialize('initialState', state);
  }

  interpret(state: StateJson, evidence: Evidence): Interpretation<StateJson> {
    const result = this.guard.checked('interpret', 'Interpretation', () =>
      this.definition.interpret(JSON.parse(state), evidence),
    );
    return { ...result, state: this.serialize('interpret', result.state) };
  }

  readScreen(screen: Screen, state: StateJson): ScreenReading {
    return this.guard.checked('readScreen', 'ScreenReading', () =>
      this.definition.readScreen(screen, JSON.parse(state)),
    );
  }

  deliver(prompt: Prompt, state: StateJson): Delivery {
    return this.guard.checked('deliver', 'Delivery', () => this.definition.deliver(prompt, JSON.parse(state)));
  }

  actionsTo(purpose: 'interrupt' | 'clearComposer' | 'exit', state: StateJson): Action[] {
    return this.guard.checked(purpose, 'Actions', () => this.definition[purpose]?.(JSON.parse(state)) ?? []);
  }

  answerApproval(answer: ApprovalAnswer, state: StateJson, screen: Screen): Action[] | null {
    const actions = this.guard.call('answerApproval', () =>
      this.definition.answerApproval!(answer, JSON.parse(state), screen),
    );
    return actions === null ? null : this.guard.checked('answerApproval', 'Actions', () => actions);
  }

  readCall(name: string, text: string): CallReading | null {
    const reading = this.guard.call('readCall', () =>
      this.definition.readCall?.({ name, text, input: objectIn(text) }),
    );
    return reading ? this.guard.checked('readCall', 'CallReading', () => reading) : null;
  }

  askInFull(key: string, state: StateJson): Action[] {
    return this.guard.checked('askInFull', 'Actions', () => this.definition.askInFull!(key, JSON.parse(state)));
  }

  private serialize(what: string, state: unknown): StateJson {
    return this.guard.call(what, () => {
      const json = JSON.stringify(state ?? null);
      if (json.length > MAX_STATE_CHARS)
        throw new Error(`its state is over the limit of ${MAX_STATE_CHARS} characters`);
      return json;
    });
  }
}
