// What the tests of `crewd ui` and of the list's keys share.
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { withPlans } from './plans.js';
import { sandbox } from './sandbox.js';

/** Two repositories of one person, named `repo` and `shop`, each with the stand-ins and a daemon of its own. */
export async function twoRepositories(layer) {
  const box = await sandbox();
  const shop = Object.assign(Object.create(box), { repository: join(box.root, 'shop'), clients: [] });
  withPlans(box, layer).git('clone', '--quiet', '.', shop.repository);
  const { dispose } = box;
  box.dispose = async () => {
    for (const client of shop.clients) client.close();
    for (const child of box.servers) child.kill('SIGKILL');
    await shop.stopDaemon();
    await dispose.call(box);
  };
  box.servers = [];
  return [box, shop];
}

/** Starts `crewd ui`. `nextLink` presses Enter there. */
export async function startUi(box, args = []) {
  const child = box.start(['ui', ...args]);
  box.servers.push(child);
  const lines = createInterface({ input: child.stdout });
  const read = async () => new URL((await once(lines, 'line'))[0]);
  return { child, url: await read(), nextLink: () => (child.stdin.write('\n'), read()) };
}

export const sees = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
export const button = (page, name) => page.getByRole('button', { name, exact: true });

/** Opens a link in a page that fails the test on an error in its scripts. */
export async function visit(profile, url) {
  const page = await profile.newPage();
  page.on('pageerror', (error) => {
    throw error;
  });
  await page.goto(url.href);
  await sees(page, '[role=status]', 'live');
  return page;
}
