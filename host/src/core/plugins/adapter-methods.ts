import { join } from 'node:path';
import { PROJECT_CONFIG, RpcError } from '@crewd/protocol';
import type { Params, Result, RuntimePaths } from '@crewd/protocol';
import { inject, PATHS, service } from '../../system/injection.js';
import { setInLayer } from '../config/layer-edit.js';
import { readLayer } from '../config/layer-file.js';
import { SettingsSource } from '../config/settings-source.js';
import type { Service } from '../feature.js';
import { Redactor } from '../journal/redactor.js';
import type { Router } from '../rpc/router.js';
import { namesOf, readCatalog } from './catalog.js';
import { adaptersIn } from './plugin-loader.js';

/** Lists the adapters, and stores the model that a person has chosen for one that has none. */
@service()
export class AdapterMethods implements Service {
  constructor(
    @inject(PATHS) private readonly paths: RuntimePaths,
    private readonly settings: SettingsSource,
    private readonly redactor: Redactor,
  ) {}

  register(router: Router): void {
    router.add('adapter/list', 'read', () => this.list());
    router.add('adapter/setModel', 'lead', (params) => this.setModel(params));
  }

  private list(): Result<'adapter/list'> {
    const settings = this.settings.read();
    const adapters = adaptersIn(readCatalog(settings.pluginSources)).map(({ manifest }) => {
      const { enabled, model } = settings.adapter(namesOf(manifest));
      return { name: manifest.name, aliases: manifest.aliases ?? [], enabled, model, models: manifest.models ?? null };
    });
    return { adapters };
  }

  private setModel({ adapter: given, model }: Params<'adapter/setModel'>): Result<'adapter/setModel'> {
    this.redactor.requireClean(model, '$.model');
    const adapter = this.list().adapters.find(({ name, aliases }) => [name, ...aliases].includes(given));
    if (!adapter) throw new RpcError('not_found', `no adapter named "${given}" is installed`, 'See adapter/list.');
    const file = join(this.paths.repository, PROJECT_CONFIG);
    const { adapters: entries = {} } = readLayer(file);
    const key = [adapter.name, ...adapter.aliases].findLast((name) => name in entries) ?? adapter.name;
    const stored = adapter.model ?? entries[key]?.model ?? null;
    if (stored === null) setInLayer(file, ['adapters', key, 'model'], model);
    if (stored === null || stored === model) return { file };
    throw new RpcError(
      'already_set',
      `model already configured as ${stored} for adapter ${given}`,
      `Edit ${file} to change it.`,
    );
  }
}
