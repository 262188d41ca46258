// First, because it must patch Reflect before tsyringe loads.
import 'reflect-metadata';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { OWNER_FILE } from '@crewd/protocol';
import type { RuntimePaths } from '@crewd/protocol';
import { container } from 'tsyringe';
import type { InjectionToken } from 'tsyringe';
import { CONFIG_FILES, SettingsSource } from '../config/settings-source.js';
import { AdapterMethods } from '../control/adapter-methods.js';
import { LaunchMethods } from '../control/launch-methods.js';
import { LimitMethods } from '../control/limit-methods.js';
import { PaneMethods } from '../control/pane-methods.js';
import { ResultMethods } from '../control/result-methods.js';
import { Retention } from '../control/retention.js';
import { RunMethods } from '../control/run-methods.js';
import { TaskMethods } from '../control/task-methods.js';
import { WorkerMethods } from '../control/worker-methods.js';
import { WorkspaceMethods } from '../control/workspace-methods.js';
import { ApprovalMethods } from '../conversation/approval-methods.js';
import { MessageMethods } from '../conversation/message-methods.js';
import { Children } from '../coordination/children.js';
import { ViolationMethods } from '../coordination/violation-methods.js';
import { WorkerToolMethods } from '../coordination/worker-tool-methods.js';
import { BriefMethods } from '../delegation/brief-methods.js';
import { Context } from '../delegation/context.js';
import { InboxMethods } from '../delegation/inbox-methods.js';
import { Notes } from '../delegation/notes.js';
import { Reports } from '../delegation/reports.js';
import { Verifier } from '../delegation/verifier.js';
import { Database } from '../journal/database.js';
import { EventReader } from '../journal/event-reader.js';
import { Journal } from '../journal/journal.js';
import { Log } from '../journal/log.js';
import { Records } from '../journal/records.js';
import { Redactor, secretValuesOf } from '../journal/redactor.js';
import { Launches } from '../launching/launches.js';
import { ProjectMethods } from '../projects/project-methods.js';
import { Router } from '../rpc/router.js';
import type { Methods } from '../rpc/router.js';
import { RunEditors } from '../runs/run-editor.js';
import { LiveWorker } from '../supervision/live-worker.js';
import { Session, SESSION_FACTORY } from '../supervision/session.js';
import type { SessionFactory } from '../supervision/session.js';
import { removeUnfinishedFiles, writeDurably } from '../system/private-files.js';
import { PATHS } from '../system/tokens.js';
import { Artifacts } from '../workspaces/artifacts.js';
import { Leases } from '../workspaces/leases.js';
import { Daemon } from './daemon.js';
import { EventMethods } from './event-methods.js';
import { Handshake } from './handshake.js';

const METHOD_GROUPS: InjectionToken<Methods>[] = [
  Handshake,
  Daemon,
  EventMethods,
  TaskMethods,
  WorkerMethods,
  LaunchMethods,
  RunMethods,
  LimitMethods,
  ResultMethods,
  MessageMethods,
  ApprovalMethods,
  PaneMethods,
  WorkspaceMethods,
  Artifacts,
  Children,
  ViolationMethods,
  WorkerToolMethods,
  BriefMethods,
  Notes,
  Context,
  Reports,
  Verifier,
  InboxMethods,
  ProjectMethods,
  AdapterMethods,
  Retention,
];

export interface CompositionOptions {
  paths: RuntimePaths;
  configFiles: string[];
  /** Logs to stderr instead of `runtime.log`. */
  foreground: boolean;
}

/** Each live worker's parts share a child container, which goes when the last reference to its session does. */
const createSession: SessionFactory = (worker) =>
  container.createChildContainer().registerInstance(LiveWorker, worker).resolve(Session);

function registerBasics({ paths, configFiles, foreground }: CompositionOptions): void {
  const redactor = new Redactor();
  redactor.addSecrets(secretValuesOf(process.env));
  const log = new Log(redactor, foreground ? undefined : paths.log);
  container
    .registerInstance(PATHS, paths)
    .registerInstance(CONFIG_FILES, configFiles)
    .registerInstance(Redactor, redactor)
    .registerInstance(Log, log)
    .registerInstance(SESSION_FACTORY, createSession);
  // Bad config refuses the start before the journal is touched.
  container.resolve(SettingsSource).read();
  const ownerFile = join(paths.directory, OWNER_FILE);
  if (!existsSync(ownerFile)) {
    removeUnfinishedFiles(paths.directory, `${OWNER_FILE}.`);
    writeDurably(ownerFile, paths.repository);
  }
  const database = Database.open(paths.database);
  container
    .registerInstance(Database, database)
    .registerInstance(EventReader, new EventReader(database, paths.projectId));
}

/** For a command that changes the records with no daemon. The caller must hold the repository's lock. */
export function composeOffline(paths: RuntimePaths): {
  journal: Journal;
  database: Database;
  records: Records;
  editors: RunEditors;
  launches: Launches;
  leases: Leases;
} {
  registerBasics({ paths, configFiles: [], foreground: false });
  return {
    journal: container.resolve(Journal),
    database: container.resolve(Database),
    records: container.resolve(Records),
    editors: container.resolve(RunEditors),
    launches: container.resolve(Launches),
    leases: container.resolve(Leases),
  };
}

/** The composition root: this file is the only place that resolves. The caller must hold the repository's lock. */
export function composeDaemon(options: CompositionOptions): Daemon {
  registerBasics(options);
  const log = container.resolve(Log);
  // A plugin's stray promise or timer must not take down the supervision of every other run.
  process.on('unhandledRejection', (error) => log.failure('unhandled_rejection', error));
  process.on('uncaughtException', (error) => log.failure('uncaught_exception', error));

  const router = container.resolve(Router);
  for (const group of METHOD_GROUPS) container.resolve(group).register(router);
  return container.resolve(Daemon);
}
