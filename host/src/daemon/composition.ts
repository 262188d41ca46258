import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { OWNER_FILE } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { CONFIG_FILES, SettingsSource } from '../core/config/settings-source.js';
import { FEATURES } from '../core/feature.js';
import type { Feature } from '../core/feature.js';
import { Database } from '../core/journal/database.js';
import { EventReader } from '../core/journal/event-reader.js';
import { Log } from '../core/journal/log.js';
import { Redactor } from '../core/journal/redactor.js';
import { secretValuesOf } from '../core/journal/secrets/values.js';
import { Router } from '../core/rpc/router.js';
import { CallerEnvironments } from '../core/runs/environments.js';
import { Clock, SystemClock } from '../system/clock.js';
import { container, PATHS } from '../system/injection.js';
import type { Constructor, Resolve } from '../system/injection.js';
import { removeUnfinishedFiles, writeDurably } from '../system/private-files.js';
import { Daemon, SERVICES } from './daemon.js';

export interface CompositionOptions {
  paths: RuntimePaths;
  /** The features to load, with core first. */
  features: Feature[];
  configFiles?: string[];
  /** Logs to stderr instead of `runtime.log`. */
  foreground?: boolean;
  /** Instances to use in place of classes, such as a test's clock. */
  replacements?: [Constructor | (abstract new () => unknown), unknown][];
}

function openJournal(paths: RuntimePaths): Database {
  const ownerFile = join(paths.directory, OWNER_FILE);
  if (!existsSync(ownerFile)) {
    removeUnfinishedFiles(paths.directory, `${OWNER_FILE}.`);
    writeDurably(ownerFile, paths.repository);
  }
  return Database.open(paths.database);
}

/**
 * Opens the journal, and constructs and registers every service. It starts none, so a command can also use the result to
 * change the records with no daemon. The caller must hold the repository's lock.
 */
export function compose(options: CompositionOptions): Resolve {
  const { paths, features, configFiles = [], foreground = false, replacements = [] } = options;
  const redactor = new Redactor();
  redactor.addSecrets(secretValuesOf(process.env));
  const scope = container
    .createChildContainer()
    .registerInstance(PATHS, paths)
    .registerInstance(FEATURES, features)
    .registerInstance(CONFIG_FILES, configFiles)
    .registerInstance(Redactor, redactor)
    .registerInstance(Log, new Log(redactor, foreground ? undefined : paths.log));
  for (const [token, instance] of [[Clock, new SystemClock()], ...replacements])
    scope.registerInstance(token as Constructor, instance);
  const resolve: Resolve = (token) => scope.resolve(token as never);

  // Reads the config first, so that a bad one stops the start before the journal is touched.
  resolve(SettingsSource).read();
  const database = openJournal(paths);
  scope.registerInstance(Database, database).registerInstance(EventReader, new EventReader(database, paths.projectId));

  const services = features.flatMap((feature) => feature.services ?? []).map(resolve);
  scope.registerInstance(SERVICES, services);
  for (const each of [resolve(Daemon), ...services]) each.register?.(resolve(Router));
  return resolve;
}

/** Calls `compose` for the daemon's own process, and logs that process's unhandled errors. */
export function composeDaemon(options: CompositionOptions): { daemon: Daemon; environments: CallerEnvironments } {
  const resolve = compose(options);
  const log = resolve(Log);
  // A plugin's stray promise or timer must not end the supervision of every other run.
  process.on('unhandledRejection', (error) => log.failure('unhandled_rejection', error));
  process.on('uncaughtException', (error) => log.failure('uncaught_exception', error));
  return { daemon: resolve(Daemon), environments: resolve(CallerEnvironments) };
}
