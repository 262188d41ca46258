import { existsSync } from 'node:fs';
import { chromium } from 'playwright-core';

const CHROMIUM = ['/usr/bin/chromium', '/usr/bin/chromium-browser'].find((path) => existsSync(path));

/** Gives the enclosing suite a real Chromium, or skips it, saying why. Each test gets a profile of its own. */
export function useBrowser() {
  let browser;
  before(async function () {
    if (!CHROMIUM) {
      console.log('      skipped: chromium is not installed');
      this.skip();
    }
    browser = await chromium.launch({ executablePath: CHROMIUM, args: ['--disable-gpu'] });
  });
  afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
  after(() => browser?.close());
  return (options) => browser.newContext(options);
}
