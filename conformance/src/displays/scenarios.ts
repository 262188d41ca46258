import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { DisplayCapabilities, Placement } from '@crewd/protocol/plugin';
import { check, checkEqual } from '../stage/verdicts.js';
import { eventually } from './pane-trial.js';
import type { PaneTrial } from './pane-trial.js';

export interface DisplayScenario {
  name: string;
  /** A display that fails a core scenario is not used. Any other takes away the capability that it is named after. */
  core: boolean;
  run(trial: PaneTrial): Promise<string>;
}

/** A shell, or a terminal's own formats, would act on these. */
const AWKWARD = `a b 'c' "d" $(touch ran) \`touch ran\` #(touch ran) #{pid};`;

function placed(placement: Placement): DisplayScenario {
  return {
    name: `placement_${placement}`,
    core: false,
    async run(trial: PaneTrial): Promise<string> {
      const { pane } = await trial.open(placement);
      checkEqual('the placement', pane.placement, placement);
      return `its command ran in pane ${pane.paneRef}`;
    },
  };
}

const awkwardPaths: DisplayScenario = {
  name: 'awkward_paths',
  core: true,
  async run(trial: PaneTrial): Promise<string> {
    const args = [AWKWARD, ';', '', '-x'];
    const { started, directory } = await trial.open(null, AWKWARD, args);
    checkEqual("the command's directory and arguments", [started.cwd, started.args], [directory, args]);
    const files = readdirSync(trial.root, { recursive: true, encoding: 'utf8' });
    check(!files.some((file) => /(^|\/)ran$/.test(file)), 'a path or a title ran as a command');
    return 'spaces, quotes and substitutions reached the command as they were';
  },
};

const close: DisplayScenario = {
  name: 'close',
  core: true,
  async run(trial: PaneTrial): Promise<string> {
    const [{ pane }, bystander] = [await trial.open(), await trial.open()];
    await trial.display.close(pane);
    await eventually('the pane is still open after close', async () => !(await trial.display.isOpen(pane)));
    await trial.display.close(pane);
    check(await trial.display.isOpen(bystander.pane), 'closing one pane closed another');
    return 'it closes one pane, and closing that again is no error';
  },
};

const liveness: DisplayScenario = {
  name: 'liveness',
  core: true,
  async run(trial: PaneTrial): Promise<string> {
    const { pane, directory } = await trial.open();
    check(await trial.display.isOpen(pane), 'a pane whose command runs is said to be closed');
    writeFileSync(join(directory, 'stop'), '');
    await eventually(
      'a pane whose command has ended is said to be open',
      async () => !(await trial.display.isOpen(pane)),
    );
    return 'a pane is open while its command runs, and no longer';
  },
};

const status: DisplayScenario = {
  name: 'status',
  core: false,
  async run(trial: PaneTrial): Promise<string> {
    const { display, capabilities } = trial;
    if (!capabilities.status) return 'not declared, so the host shows none';
    const { pane, status: first } = await trial.open();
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
  async run({ display, context, root: cwd }: PaneTrial): Promise<string> {
    const shown = {
      runId: 'none',
      adapter: 'conformance',
      state: 'working',
      attention: null,
      title: '',
      isLive: true,
    } as const;
    const pane = await display.open({ ...context, argv: ['true'], cwd, status: shown, placement: null });
    checkEqual('its pane, and whether that is open', [pane.paneRef, await display.isOpen(pane)], [null, false]);
    await display.close(pane);
    return 'it opens no pane, as declared';
  },
};

/** Those that follow the probe. */
export function paneScenariosFor({ visible, placements }: DisplayCapabilities): DisplayScenario[] {
  return visible ? [...placements.map(placed), awkwardPaths, close, liveness, status] : [opensNothing];
}
