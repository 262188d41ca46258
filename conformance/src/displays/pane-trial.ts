import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { clock } from '@crewd/protocol';
import type {
  Display,
  DisplayCapabilities,
  DisplayContext,
  OpenedPane,
  PaneStatus,
  Placement,
} from '@crewd/protocol/plugin';
import { check } from '../stage/verdicts.js';

const TIMEOUT_MS = 10_000;
const POLL_MS = 20;

/** It says how it was started, and runs until its directory's `stop` file exists, or the directory is gone. */
const PROGRAM = `
const fs = require('node:fs');
fs.writeFileSync(__dirname + '/new', JSON.stringify({ pid: process.pid, cwd: process.cwd(), args: process.argv.slice(2) }));
fs.renameSync(__dirname + '/new', __dirname + '/started');
setInterval(() => (fs.existsSync(__dirname + '/stop') || !fs.existsSync(__filename)) && process.exit(), 20);
`;

export interface Shown {
  pane: OpenedPane;
  status: PaneStatus;
  directory: string;
  /** What the pane's program found. */
  started: { pid: number; cwd: string; args: string[] };
}

export async function eventually(otherwise: string, holds: () => boolean | Promise<boolean>): Promise<void> {
  for (const deadline = clock.now() + TIMEOUT_MS; !(await holds()); await sleep(POLL_MS))
    check(clock.now() < deadline, otherwise);
}

/** All that a display's scenario can touch. */
export class PaneTrial {
  readonly display: Display;
  readonly capabilities: DisplayCapabilities;
  readonly context: DisplayContext;
  readonly root: string;
  private readonly opened: OpenedPane[] = [];

  constructor(display: Display, capabilities: DisplayCapabilities, context: DisplayContext, root: string) {
    this.display = display;
    this.capabilities = capabilities;
    this.context = context;
    this.root = root;
  }

  /** Opens a pane, and waits until its program runs. `name` goes into its directory, its arguments and its title. */
  async open(placement: Placement | null = null, name: string = 'plain', args: string[] = []): Promise<Shown> {
    const directory = join(mkdtempSync(join(this.root, 'pane-')), name);
    mkdirSync(directory);
    writeFileSync(join(directory, 'program.cjs'), PROGRAM);
    const status: PaneStatus = {
      runId: randomUUID(),
      adapter: 'conformance',
      state: 'working',
      attention: null,
      title: name,
      isLive: true,
    };
    const argv = [process.execPath, join(directory, 'program.cjs'), ...args];
    const pane = await this.display.open({ ...this.context, argv, cwd: directory, status, placement });
    this.opened.push(pane);
    await eventually("the pane's command did not run", () => existsSync(join(directory, 'started')));
    return {
      pane,
      status,
      directory,
      started: JSON.parse(readFileSync(join(directory, 'started'), 'utf8')) as Shown['started'],
    };
  }

  async closeAll(): Promise<void> {
    for (const pane of this.opened.splice(0)) await this.display.close(pane).catch(() => undefined);
  }
}
