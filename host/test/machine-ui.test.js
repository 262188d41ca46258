import assert from 'node:assert/strict';
import { useBrowser } from './support/browser.js';
import { addMachine } from './support/machines.js';
import { until } from './support/sandbox.js';
import { button, sees, startUi, twoRepositories, visit } from './support/ui.js';

describe('a run on another machine, in crewd ui', () => {
  const newProfile = useBrowser();

  it('is approved, typed into, shown as unreachable and landed', async () => {
    const [box] = await twoRepositories();
    const far = await addMachine(box, 'far');
    const steps = [{ ask: 'make clean' }, { dialog: 'Go on? y/n' }, { until: 'go' }, { run: 'echo done > file' }];
    const runId = await box.startStandIn(steps, { on: 'far', callerEnv: box.env });
    const page = await visit(await newProfile(), (await startUi(box)).url);
    await sees(page, 'tbody tr', /on far/);
    await button(page.locator('article.call', { hasText: 'make clean' }), 'Approve').click();

    await page.evaluate((hash) => (location.hash = hash), runId);
    await page.getByRole('link', { name: 'Open its terminal' }).first().click();
    await sees(page, '.xterm-rows', 'Go on? y/n');
    await page.keyboard.type('y');
    await until('the worker has the key', () => far.logged('dialogKey').includes('y'));
    await sees(page, '.run-title', 'working');

    far.cut();
    await sees(page, '.run-title', 'unreachable');
    far.release('go');
    far.mend();
    await page.evaluate((hash) => (location.hash = hash), runId);
    await sees(page, '.diff .row', '+done');
    await button(page, 'Land').click();
    await sees(page, '.run-title', /\blanded/);
    assert.equal(box.read('file'), 'done\n');
  });
});
