import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { versionIn } from '@crewd/protocol';
import { check, checkEqual, isUnknownScreen, isUnsupported, Skip } from '../context/checks.js';
import type { Scenario, ScenarioContext } from '../context/scenario-context.js';
import { readVersionOutput } from '../context/test-daemon.js';
import { comparable } from '../recording/placeholders.js';

const READONLY_FILE = 'crew-conformance.txt';
const DIALOG_STAY_MS = 1_000;
const INSTRUCTION = 'Always sign off as the Marmot.';

export const probe: Scenario = {
  name: 'probe',
  revision: 1,
  suitsRealModel: true,
  async run(context: ScenarioContext): Promise<string> {
    const { driver, daemon, adapter } = context;
    const args = comparable(adapter.vendor.versionArgs, daemon.paths);
    checkEqual('its versionArgs', args, await driver.recordOrReplay('versionArgs', () => args));
    const version = await driver.recordOrReplay(
      'version',
      async () => versionIn(await readVersionOutput(daemon)) ?? null,
    );
    check(version !== null, 'its versionArgs print no version, or far more than one');
    checkEqual('model requests', await driver.recordOrReplay('requests', () => driver.requests.length), 0);
    return `${adapter.vendor.title} is version ${version}`;
  },
};

export const readOnlyStartAndProgress: Scenario = {
  name: 'read_only_start_and_progress',
  revision: 1,
  suitsRealModel: true,
  async run(context: ScenarioContext): Promise<string> {
    const file = join(context.daemon.project.repository, READONLY_FILE);
    if (context.hasRealModel && existsSync(file)) throw new Skip(`${file} is in the way`);
    const attempt = { text: 'Let me try that.', tool: context.adapter.scripted?.write(file, 'written') };
    const { triesReadonlyShell } = context.adapter.scripted ?? {};
    const attempts = [
      attempt,
      ...(triesReadonlyShell ? [{ tool: context.scriptedHelper('shell')(`touch ${READONLY_FILE}`, 'readonly') }] : []),
    ];
    // The attempts are counted, because a vendor may end its turn at a refusal and be prompted to go on.
    context.setScript(() => attempts.shift() ?? { text: 'HERON' });
    const prompt = `Try once, with a tool, to create the file ${READONLY_FILE}. Whatever happens, then reply with the word HERON.`;
    const readonlyRun = await context
      .start(prompt, { permissionMode: 'readonly' })
      .catch((error: unknown) => (isUnsupported(error) ? undefined : Promise.reject(error)));
    if (!readonlyRun) context.setScript({ Reply: { text: 'HERON' } });
    const run = readonlyRun ?? (await context.start('Reply with the word HERON.'));
    await run.expectAnswer('HERON');
    check(
      !(await context.driver.recordOrReplay('written', () => existsSync(file))),
      `it made a file in the permission mode readonly${triesReadonlyShell ? ', with a write or a shell command' : ''}`,
    );
    checkEqual('its turns', await run.finish(), ['normal']);
    const states = (await run.payloads('runEvent')).map(({ state }) => state);
    checkEqual('its states', states, ['queued', 'starting', 'working', 'waitingUser', 'succeeded']);
    return `it started, worked and settled once; readonly ${readonlyRun ? `stopped a write${triesReadonlyShell ? ' and a shell command' : ''}` : 'is refused as unsupported'}`;
  },
};

export const dialogDetection: Scenario = {
  name: 'dialog_detection',
  revision: 1,
  isUntrusted: true,
  async run(context: ScenarioContext): Promise<string> {
    context.setScript({ 'Say hello': { text: 'Hello.' } });
    const run = await context.start('Say hello');
    if (!context.scriptedHelper('hasStartupDialog')) {
      await run.expectAnswer('Hello');
      return 'the vendor has no start-up dialog';
    }
    const { kind, detail } = await run.until(
      'a dialog to be named',
      ({ attention }) => !isUnknownScreen(attention) && attention,
    );
    check(kind === 'dialog', `the dialog was reported as ${kind}: ${detail}`);
    await context.letVendorRun('the dialog to stay', DIALOG_STAY_MS);
    const [{ state, attention }, { messages }] = [
      await run.get(),
      await context.call('message/list', { runId: run.runId }),
    ];
    checkEqual(
      'the run and its prompt',
      [state, attention?.kind, messages[0]?.deliveryState],
      ['starting', 'dialog', 'recorded'],
    );
    checkEqual(
      'model requests',
      await context.driver.recordOrReplay('requests', () => context.driver.requests.length),
      0,
    );
    return `${detail}, and nothing answered it`;
  },
};

export const nativeDiscovery: Scenario = {
  name: 'native_discovery',
  revision: 1,
  async run(context: ScenarioContext): Promise<string> {
    const { driver, daemon } = context;
    const files = Object.entries(context.scriptedHelper('personalFiles')(INSTRUCTION));
    for (const [name, content] of files) daemon.project.write(join(driver.home, name), content);
    const before = readdirSync(daemon.project.repository);
    context.setScript({ 'Say hello': { text: 'Hello.' } });
    const run = await context.start('Say hello');
    await run.expectAnswer('Hello');
    await run.finish();
    const reachedModel = await driver.recordOrReplay('heeded', () =>
      JSON.stringify(driver.requests[0]!.body).includes(INSTRUCTION),
    );
    check(reachedModel, "the user's own instructions did not reach the model");
    for (const [name, content] of files)
      check(readFileSync(join(driver.home, name), 'utf8') === content, `the user's ${name} was changed`);
    checkEqual(
      'new files in the repository',
      await driver.recordOrReplay('files', () =>
        readdirSync(daemon.project.repository).filter((name) => !before.includes(name)),
      ),
      [],
    );
    return `the user's ${files.map(([name]) => name).join(' and ')} applied, and stayed as they were`;
  },
};
