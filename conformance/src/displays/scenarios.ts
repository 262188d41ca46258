import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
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
import { check, checkEqual } from '../context/checks.js';

const TIMEOUT_MS = 10_000;
const POLL_MS = 20;

/**
 * The program that runs in a test pane. It writes its pid, directory and arguments to `started`, then runs until a
 * `stop` file appears or its directory is removed.
 */
const PROGRAM = `
const fs = require('node:fs');
fs.writeFileSync(__dirname + '/new', JSON.stringify({ pid: process.pid, cwd: process.cwd(), args: process.argv.slice(2) }));
fs.renameSync(__dirname + '/new', __dirname + '/started');
setInterval(() => (fs.existsSync(__dirname + '/stop') || !fs.existsSync(__filename)) && process.exit(), 20);
`;

export interface TestPane {
  pane: OpenedPane;
  status: PaneStatus;
  directory: string;
  /** What the pane's program wrote to `started`. */
  started: { pid: number; cwd: string; args: string[] };
}

async function eventually(message: string, condition: () => boolean | Promise<boolean>): Promise<void> {
  for (const deadline = clock.now() + TIMEOUT_MS; !(await condition()); await sleep(POLL_MS))
    check(clock.now() < deadline, message);
}

/** The API that a display scenario is written against. */
export class DisplayScenarioContext {
  readonly display: Display;
  readonly capabilities: DisplayCapabilities;
  readonly displayContext: DisplayContext;
  readonly root: string;
  private readonly opened: OpenedPane[] = [];

  constructor(display: Display, capabilities: DisplayCapabilities, displayContext: DisplayContext, root: string) {
    this.display = display;
    this.capabilities = capabilities;
    this.displayContext = displayContext;
    this.root = root;
  }

  /** Opens a pane, and waits until its program runs. `name` goes into its directory, its arguments and its title. */
  async open(placement: Placement | null = null, name: string = 'plain', args: string[] = []): Promise<TestPane> {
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
    const pane = await this.display.open({ ...this.displayContext, argv, cwd: directory, status, placement });
    this.opened.push(pane);
    await eventually("the pane's command did not run", () => existsSync(join(directory, 'started')));
    return {
      pane,
      status,
      directory,
      started: JSON.parse(readFileSync(join(directory, 'started'), 'utf8')) as TestPane['started'],
    };
  }

  async closeAll(): Promise<void> {
    for (const pane of this.opened.splice(0)) await this.display.close(pane).catch(() => undefined);
  }
}

export interface DisplayScenario {
  name: string;
  /** A display that fails a core scenario is not used. Failing another scenario removes the capability of that name. */
  core: boolean;
  run(context: DisplayScenarioContext): Promise<string>;
}

/** Text that a shell, or a terminal's format strings, would expand or run. */
const AWKWARD = `a b 'c' "d" $(touch ran) \`touch ran\` #(touch ran) #{pid};`;

function placementScenario(placement: Placement): DisplayScenario {
  return {
    name: `placement_${placement}`,
    core: false,
    async run(context: DisplayScenarioContext): Promise<string> {
      const { pane } = await context.open(placement);
      checkEqual('the placement', pane.placement, placement);
      return `its command ran in pane ${pane.paneRef}`;
    },
  };
}

const awkwardPaths: DisplayScenario = {
  name: 'awkward_paths',
  core: true,
  async run(context: DisplayScenarioContext): Promise<string> {
    const args = [AWKWARD, ';', '', '-x'];
    const { started, directory } = await context.open(null, AWKWARD, args);
    checkEqual("the command's directory and arguments", [started.cwd, started.args], [directory, args]);
    const files = readdirSync(context.root, { recursive: true, encoding: 'utf8' });
    check(!files.some((file) => /(^|\/)ran$/.test(file)), 'a path or a title ran as a command');
    return 'spaces, quotes and substitutions reached the command as they were';
  },
};

const close: DisplayScenario = {
  name: 'close',
  core: true,
  async run(context: DisplayScenarioContext): Promise<string> {
    const [{ pane }, other] = [await context.open(), await context.open()];
    await context.display.close(pane);
    await eventually('the pane is still open after close', async () => !(await context.display.isOpen(pane)));
    await context.display.close(pane);
    check(await context.display.isOpen(other.pane), 'closing one pane closed another');
    return 'it closes one pane, and closing that again is no error';
  },
};

const liveness: DisplayScenario = {
  name: 'liveness',
  core: true,
  async run(context: DisplayScenarioContext): Promise<string> {
    const { pane, directory } = await context.open();
    check(await context.display.isOpen(pane), 'a pane whose command runs is said to be closed');
    writeFileSync(join(directory, 'stop'), '');
    await eventually(
      'a pane whose command has ended is said to be open',
      async () => !(await context.display.isOpen(pane)),
    );
    return 'a pane is open while its command runs, and no longer';
  },
};

const status: DisplayScenario = {
  name: 'status',
  core: false,
  async run(context: DisplayScenarioContext): Promise<string> {
    const { display, capabilities } = context;
    if (!capabilities.status) return 'not declared, so the host shows none';
    const { pane, status: first } = await context.open();
    const title = 'conformance waitingUser';
    await display.showStatus!(pane, { ...first, state: 'waitingUser', title });
    check(await display.isOpen(pane), 'showing a status closed the pane');
    const { rehearsal } = display;
    if (!rehearsal?.titleOf) return 'it took a status; the plugin has no rehearsal.titleOf to read that back';
    await eventually('the title did not change', async () => (await rehearsal.titleOf!(pane)).includes(title));
    return "the pane's title followed the status";
  },
};

const opensNothing: DisplayScenario = {
  name: 'liveness',
  core: true,
  async run({ display, displayContext, root: cwd }: DisplayScenarioContext): Promise<string> {
    const paneStatus = {
      runId: 'none',
      adapter: 'conformance',
      state: 'working',
      attention: null,
      title: '',
      isLive: true,
    } as const;
    const pane = await display.open({ ...displayContext, argv: ['true'], cwd, status: paneStatus, placement: null });
    checkEqual('its pane, and whether that is open', [pane.paneRef, await display.isOpen(pane)], [null, false]);
    await display.close(pane);
    return 'it opens no pane, as declared';
  },
};

/** Returns the scenarios to run after the probe. */
export function paneScenariosFor({ visible, placements }: DisplayCapabilities): DisplayScenario[] {
  return visible ? [...placements.map(placementScenario), awkwardPaths, close, liveness, status] : [opensNothing];
}
