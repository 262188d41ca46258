import assert from 'node:assert/strict';
import { requireVendors, sandbox, VENDORS } from '../support/sandbox.js';

const TALL_PROMPT = Array.from({ length: 60 }, (_, line) => `- line ${line}:  "quoted", $HOME, \`ticks\` and ü`).join(
  '\n',
);
/** One awkward set-up of each vendor. `npm run test:full` tries them all. */
const AWKWARD = {
  claude: 'paste-classic-renderer',
  codex: 'hooks-off',
  copilot: 'guarding-hooks',
  omp: 'plan-and-auto-resume',
};

for (const vendor of VENDORS) {
  describe(`the set-ups of the real ${vendor}`, () => {
    requireVendors();

    it('gives the model exactly a 60-line prompt, by default in a true-colour terminal', async () => {
      const box = await sandbox({ vendors: [vendor], script: () => ({ text: 'Read it.' }) });
      const { status, stdout, stderr } = await box.crewd(['run', vendor, '--', TALL_PROMPT]);
      assert.deepEqual([box.env.COLORTERM, status, stdout], ['truecolor', 0, 'Read it.\n'], stderr);
      assert.deepEqual(
        box.model.requests.map(({ prompt }) => prompt),
        [TALL_PROMPT],
      );
    });

    it(`holds a conversation in the set-up ${AWKWARD[vendor]}`, async () => {
      const box = await sandbox();
      const flags = [`--adapter=${vendor}`, '--live', '--scripted', `--setup=${AWKWARD[vendor]}`];
      const { stdout, stderr } = await box.crewd(['conformance', ...flags]);
      assert.deepEqual(
        JSON.parse(stdout)[0].setups.map(({ name, outcome }) => [name, outcome]),
        [[AWKWARD[vendor], 'pass']],
        stderr,
      );
    });
  });
}
