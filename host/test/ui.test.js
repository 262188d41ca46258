import assert from 'node:assert/strict';
import { join } from 'node:path';
import { useBrowser } from './support/browser.js';
import { quota } from './support/plans.js';
import { LINES } from './support/repository.js';
import { tool, until } from './support/sandbox.js';
import { button, sees, startUi, twoRepositories, visit } from './support/ui.js';

const steps = (...list) => JSON.stringify(list);
const ISOLATED = { workspaceMode: 'isolated' };

describe('crewd ui, in Chromium', () => {
  const newProfile = useBrowser();
  let box, shop, page;
  const open = async (options) => (page = await visit(await newProfile(options), (await startUi(box)).url));
  const show = (hash) => page.evaluate((given) => (location.hash = given), hash);
  const card = (hasText) => page.locator('article.call', { hasText });
  const heard = (pattern) =>
    until(`a worker hears ${pattern}`, () => box.logged('prompt').find((text) => pattern.test(text)));

  beforeEach(async () => {
    [box, shop] = await twoRepositories({
      verify: { command: 'while [ -e ~/hold ]; do sleep 0.02; done; [ ! -e bad ]' },
    });
  });

  it('approves, denies and answers in two repositories, once on a double click, and after a restart', async () => {
    const approved = await box.startStandIn([{ ask: 'make clean' }, { ask: 'rm -r src' }]);
    await open();
    // A repository whose daemon starts later appears by itself.
    const asking = await shop.startStandIn([tool('crew_ask_policy', { question: 'Which colour?' })]);
    await sees(page, 'article.call', /shop.*Which colour/);
    await button(card('make clean'), 'Approve').dblclick();
    await card('rm -r src').waitFor();
    await box.json('restart');
    await card('rm -r src').getByPlaceholder('Reason').fill('Keep that');
    await button(card('rm -r src'), 'Deny').click();
    await box.call('run/wait', { runId: approved });
    await until('both are decided', () => box.logged('answer').length === 2);
    assert.match(box.logged('answer').join('|'), /^approve[^|]*\|deny.*Keep that/);

    await card('Which colour').getByRole('textbox').fill('Green');
    await button(card('Which colour'), 'Answer').dblclick();
    await heard(/Green/);
    await sees(page, '.figures', 'Need you0');
    const messages = await shop.payloads(asking, 'messageEvent');
    assert.equal(messages.filter(({ message }) => message?.payload === 'Green').length, 1);
  });

  it('starts a run, sends to it, steers it and cancels it, and shows a refusal with its remedy', async () => {
    box.useStandIns({ limits: { maxConcurrentWorkers: 1 } });
    await shop.call('runtime/status');
    await open();
    const start = async (prompt) => {
      await page.getByText('Start a run').click();
      await page.getByLabel('Repository').selectOption({ label: 'shop' });
      await page.getByLabel('Adapter').selectOption('standIn');
      await page.getByLabel('Prompt').fill(prompt);
      await button(page, 'Start').dblclick();
    };
    await start(steps({ until: 'never' }));
    await sees(page, '.run-title', 'working');
    const { runs } = await shop.call('run/list');
    assert.deepEqual(
      runs.map(({ workspaceMode }) => workspaceMode),
      ['gitWorktree'],
    );

    await show('');
    await start('another');
    await sees(page, '.notice', /ceiling 1 reached.*maxConcurrentWorkers/);
    assert.equal(await page.getByLabel('Prompt').inputValue(), 'another');

    await show(runs[0].runId.slice(0, 6));
    const say = async (text, name) => {
      await page.getByLabel('Text to send').fill(text);
      await button(page, name).click();
    };
    await say('Later, this', 'Send');
    await sees(page, '.conversation .undelivered', /not delivered yet.*Later, this/);
    await until('the field is empty', async () => (await page.getByLabel('Text to send').inputValue()) === '');
    await say('Stop, do that', 'Steer');
    for (const text of ['echo: Stop, do that', 'echo: Later, this']) await sees(page, '.conversation .said', text);
    assert.equal(await page.locator('.undelivered').count(), 0);
    await button(page, 'Cancel the run').click();
    await sees(page, '.run-title', 'cancelled');
  });

  it('shows a diff by file and line, sends comments as one message, and verifies, lands and releases', async () => {
    shop.commit({ 'a.txt': LINES, 'old.txt': `old\n${LINES}` });
    const run = await shop.openWork(
      "sed -i 's/line 14/changed/' a.txt; git mv old.txt 'néw \"name\".txt'; echo @b > ü.txt",
    );
    const other = await box.work('touch spare');
    await open();
    await show(run.runId);
    await page.locator('.files').waitFor();
    assert.deepEqual(
      (await page.locator('.files li').allTextContents()).map((text) => text.replace(/\s+/g, ' ').trim()),
      ['a.txt +1 −1', 'néw "name".txt renamed from old.txt', 'ü.txt new +1 −0'],
    );
    for (const [place, text] of [
      ['a.txt, line 15', 'Why this?'],
      ['ü.txt, line 1', 'Drop it'],
    ]) {
      await button(page, `Comment on ${place}`).click();
      await page.getByLabel(`Your comment on ${place}`).fill(text);
    }
    await page.reload();
    await button(page, 'Send 2 comments').dblclick();
    assert.match(await heard(/Why this/), /a.txt, line 15:\n> changed\nWhy this\?\n\nü.txt, line 1:\n> \\@b\nDrop it$/);

    await button(page, 'Verify').click();
    await sees(page, '.conversation', 'check by Crew: passed');
    shop.commit({ 'moved.txt': 'on' });
    box.release('hold');
    await button(page, 'Land').click();
    await show('');
    await sees(page, '[aria-label="Landing queue"]', /being checked.*shop.*onto main/);
    box.sh('rm ~/hold');
    await sees(page, 'tbody tr', /(?<!un)landed.*shop/);
    assert.deepEqual(
      [shop.read('ü.txt'), box.logged('prompt').filter((text) => /Why this/.test(text)).length],
      ['@b\n', 1],
    );

    await show(other.runId);
    await button(page, 'Release').click();
    await sees(page, '.run-title', 'released');
    await sees(page, '.notice', 'work is saved');
  });

  it("answers a dialog in the worker's terminal, which outlasts the daemon", async () => {
    const runId = await shop.startStandIn([{ dialog: 'Trust this? y/n' }, { until: 'never' }]);
    await open();
    await show(runId);
    await page.getByRole('link', { name: 'Open its terminal' }).first().click();
    await sees(page, '.xterm-rows', 'Trust this? y/n');
    await shop.killDaemon();
    await page.keyboard.type('y');
    await until('the worker has the key', () => box.logged('dialogKey').includes('y'));
    await page.keyboard.press('Control+]');
    assert.equal(await page.evaluate('document.activeElement.textContent'), 'Close');
    await shop.call('run/cancel', { runId });
    await sees(page, '[aria-label=Terminal]', 'The worker has ended');
  });

  it('draws a plan as it goes, sets its candidates side by side, and picks one', async () => {
    const write = (name) => steps({ run: `echo $PPID > ${name}` }, { say: `**Wrote** ${name}` });
    await shop.submit([
      { id: 'both', title: 'Try twice', prompt: write('both'), candidates: ['standIn', 'other'] },
      { id: 'next', title: 'Go on', prompt: write('next'), after: ['both'] },
    ]);
    await open();
    await page.locator('[aria-label=Plans]').getByRole('link', { name: 'units' }).click();
    await sees(page, '.graph li', /both.*needs you/);
    const [first, second] = await Promise.all(
      [0, 1].map((index) => page.locator('.graph li').nth(index).boundingBox()),
    );
    assert.deepEqual([second.x > first.x + first.width, await page.locator('.graph path').count()], [true, 1]);
    await page.getByRole('link', { name: 'Compare' }).click();
    for (const name of ['standIn', 'other'])
      await sees(page, `.candidate[aria-label=${name}]`, /passed.*Wrote both.*both\s+new/s);
    const [left, right] = await Promise.all([0, 1].map((index) => page.locator('.candidate').nth(index).boundingBox()));
    assert.equal(left.y, right.y);
    await button(page.locator('.candidate[aria-label=other]'), 'Pick').click();
    await page.goBack();
    await sees(page, '.graph li', /next.*(?<!un)landed/);
    await sees(page, '.run-title', 'done');
  });

  it("keeps a worker's text as text, and renders its answer as Markdown that loads nothing", async () => {
    const markup = '<img src=x onerror=window.ran=1><script>window.ran=1</script>';
    const answer = `# Done\n\n- **bold** \`code\`\n\n${markup}\n\n![seen](http://127.0.0.1:9/pixel) [go](javascript:window.ran=1)`;
    const { runId, workspacePath } = await shop.openWork('true', { title: markup });
    await shop.act(runId, { say: answer });
    shop.write(join(workspacePath, `${markup.replaceAll('/', '')}.txt`), markup);
    await shop.call('message/send', { runId, kind: 'followUp', payload: steps({ ask: `${markup} \u202egpj` }) });
    await open();
    const origins = new Set();
    page.on('request', (sent) => origins.add(new URL(sent.url()).origin));
    await sees(page, '.request', `${markup} ‹U+202E›gpj`);
    await sees(page, 'td.prompt', markup);
    await show(runId);
    for (const [selector, text] of [
      ['.markdown h1', 'Done'],
      ['.markdown li strong', 'bold'],
      ['.markdown', markup],
      ['.diff .source', markup],
      ['.diff .path', '<img src=x'],
    ])
      await sees(page, selector, text);
    assert.deepEqual(
      [
        await page.evaluate('window.ran'),
        await page.locator('main :is(script, img, [href^=javascript])').count(),
        [...origins],
      ],
      [undefined, 0, [new URL(page.url()).origin]],
    );
  });

  it('lists what `crewd inbox` does, and says what has become of each run', async () => {
    const reporter = await box.openWork('touch bad');
    await box.use(reporter.runId, 'crew_report', { summary: 'All good' });
    await box.call('workspace/verify', { runId: reporter.runId });
    const asker = await shop.startStandIn([tool('crew_ask_policy', { question: 'Still there?' })]);
    await shop.attention(asker, 'question');
    process.kill((await shop.call('run/get', { runId: asker })).pid, 'SIGKILL');
    await shop.runWhen(asker, 'it has ended', ({ completedAt }) => completedAt);
    await box.crewd(['run', 'standIn', steps(quota()), '--title', 'Too much']);
    const merged = await shop.work('echo new > merged.txt', { title: 'Merge me' });
    await shop.json('merge', merged.runId, '--force');
    await open();
    const items = [...(await box.inbox()), ...(await shop.inbox())];
    assert.deepEqual(
      ['report', 'question'].map((kind) => items.some((item) => item.kind === kind)),
      [true, true],
    );
    await sees(page, '.figures', `Need you${items.length}`);
    for (const { detail } of items) await card(detail.split('\n')[0]).waitFor();
    await sees(page, 'tbody tr', /failed.*Too much.*quota/);
    await sees(page, 'tbody tr', /merged.*Merge me/);
    assert.doesNotMatch(await page.textContent('.feed'), /[a-z]Event|lease[A-Z]|waitingUser/);
    await show(merged.runId);
    await sees(page, '.run-title', 'merged');
    await shop.json('release', merged.runId);
    await sees(page, '.run-title', 'released');
  });

  it('shows all of a long request, lists every file of a cut diff, and rests buttons that have changed', async () => {
    const { runId } = await shop.openWork('seq 70000 > a-lock; echo x > src.js');
    const payload = steps({ ask: `make ${'x'.repeat(6_000)}; rm TAIL` }, { until: 'go' });
    await shop.call('message/send', { runId, kind: 'followUp', payload });
    await open();
    await show(runId);
    await sees(page, '.request', 'rm TAIL');
    await sees(page, '.files', /a-lock.*not shown whole.*\+70000.*src.js/);
    await page.getByPlaceholder('Reason').fill('No');
    await page.keyboard.press('Enter');
    await button(page, 'Interrupt').waitFor();
    const isOffAtFirst = page.waitForFunction(() => {
      const verify = [...document.querySelectorAll('button')].find(({ textContent }) => textContent === 'Verify');
      return verify && { isOff: verify.disabled };
    });
    box.release('go');
    assert.deepEqual(await (await isOffAtFirst).jsonValue(), { isOff: true });
  });

  it('shows the new diff when a tab comes back after a short turn', async () => {
    const { runId } = await shop.openWork('echo first > a');
    await open();
    await show(runId);
    await sees(page, '.diff', '+first');
    // A headless browser never hides a tab by itself.
    const setHidden = (hidden) =>
      page.evaluate((value) => {
        Object.defineProperty(document, 'hidden', { value, configurable: true });
        document.dispatchEvent(new Event('visibilitychange'));
      }, hidden);
    await setHidden(true);
    await shop.act(runId, { run: 'echo other > a' });
    await setHidden(false);
    await sees(page, '.diff', '+other');
  });

  it('filters by the words that rows show, and keeps filter, rows and focus over Back and a reload', async () => {
    const blocker = await box.openWork('true');
    for (let index = 0; index < 58; index++) {
      const runId = await box.startStandIn(`job ${index}`, { afterRunIds: [blocker.runId] });
      await box.call('run/cancel', { runId });
    }
    await shop.crewd(['run', 'other', steps({ exit: 1 }), '--title', 'Broken']);
    await shop.attention(await shop.startStandIn([{ ask: 'x' }], { title: 'Asking' }), 'approval');
    await open();
    const rows = page.locator('tbody tr');
    const filter = async (text, count) => {
      await page.fill('#filter', text);
      await until(`${count} rows match ${text}`, async () => (await rows.count()) === count);
    };
    for (const [text, title] of [
      ['needs you', /Asking/],
      ['OTHER failed', /Broken/],
    ]) {
      await filter(text, 1);
      assert.match(await rows.textContent(), title);
    }
    await filter('job cancelled', 25);
    await page.click('#more');
    const link = rows.nth(40).getByRole('link');
    const href = await link.getAttribute('href');
    await link.click();
    await sees(page, '.run-title', href.slice(1, 9));
    for (const step of [() => page.goBack(), () => page.reload()]) {
      await step();
      await until('the focus is back', async () => (await page.evaluate('document.activeElement.hash')) === href);
      assert.deepEqual([await page.inputValue('#filter'), await rows.count()], ['job cancelled', 50]);
    }
  });

  it('says when a daemon is frozen or stopped, starts none by looking, and says when it has ended itself', async () => {
    await box.idleRun({ title: 'Earlier' });
    await shop.idleRun();
    await box.stopDaemon();
    await open();
    await sees(page, 'tbody tr', 'Earlier');
    const pid = shop.daemonPid();
    process.kill(pid, 'SIGSTOP');
    await sees(page, '[role=alert]', 'The daemon of shop is there, but says nothing').finally(() =>
      process.kill(pid, 'SIGCONT'),
    );
    await sees(page, '[role=status]', 'live');
    assert.notEqual((await box.crewd(['status'])).status, 0);
    box.servers[0].kill('SIGINT');
    await sees(page, '[role=status]', 'crewd ui not running');
  });

  it('fits a phone, with links and buttons that a finger can hit', async () => {
    const { runId } = await shop.openWork('echo new > a');
    await box.attention(await box.startStandIn([{ ask: `make ${'long-'.repeat(40)}` }], ISOLATED), 'approval');
    await open({ viewport: { width: 360, height: 740 }, hasTouch: true, isMobile: true });
    for (const [hash, selector] of [
      ['', 'tbody tr'],
      [runId, '.diff'],
    ]) {
      await show(hash);
      await page.locator(selector).first().waitFor();
      const small = await page.$$eval('main :is(a, button:not(.number))', (all) =>
        all
          .filter((each) => each.checkVisibility() && each.getBoundingClientRect().height < 32)
          .map(({ textContent }) => textContent),
      );
      assert.deepEqual([small, await page.evaluate('document.documentElement.scrollWidth')], [[], 360]);
    }
  });
});
