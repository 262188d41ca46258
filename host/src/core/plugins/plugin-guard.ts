import { CrewError, messageOf, withinTime } from '@crewd/protocol';
import type { Input, InputName } from '@crewd/protocol';
import { findProblem } from '@crewd/protocol/validate';
import type { PluginPackage } from './catalog.js';

/** The deadline for an import or a display's call. Both take milliseconds unless they are stuck. */
const DEADLINE_MS = 10_000;

export class PluginError extends CrewError {
  constructor({ packageName, version, description, manifest }: PluginPackage, what: string, cause: unknown) {
    const isConfigs = description !== undefined && what === 'loading' && manifest.kind === 'adapter';
    super(
      isConfigs
        ? `adapters.${manifest.name}.${manifest.extends} cannot be used: ${messageOf(cause)}`
        : `plugin ${packageName} ${version} failed in ${what}: ${messageOf(cause)}`,
      isConfigs ? 'Mend that in crew.json.' : 'Update the plugin, or report this to its author.',
      { cause },
    );
  }
}

/** Makes the calls into one plugin. Errors carry the plugin's name, and malformed results are refused. */
export class PluginGuard {
  private readonly plugin: PluginPackage;

  constructor(plugin: PluginPackage) {
    this.plugin = plugin;
  }

  call<Value>(what: string, work: () => Value): Value {
    try {
      const value = work();
      if (!(value instanceof Promise)) return value;
      // Swallows the promise's rejection, which would otherwise be reported without the plugin's name.
      value.catch(() => undefined);
      throw new Error('it returned a promise, but must be synchronous');
    } catch (error) {
      throw new PluginError(this.plugin, what, error);
    }
  }

  checked<Name extends InputName>(what: string, schema: Name, work: () => unknown): Input<Name> {
    const value = this.call(what, work);
    const problem = findProblem(schema, value);
    if (problem) throw new PluginError(this.plugin, what, `in what it returned, ${problem.message}`);
    return value as Input<Name>;
  }

  async within<Value>(what: string, work: () => Promise<Value>): Promise<Value> {
    try {
      return await withinTime(DEADLINE_MS, work(), () => {
        throw new Error(`it did not answer within ${DEADLINE_MS / 1000} s`);
      });
    } catch (error) {
      throw new PluginError(this.plugin, what, error);
    }
  }
}
