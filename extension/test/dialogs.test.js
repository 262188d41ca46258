import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { requireVendors, ROOT, until } from '../../host/test/support/sandbox.js';
import { leaderSandbox, resultOf } from './support/omp.js';

const [DOWN, ENTER, ESCAPE] = ['\x1b[B', '\r', '\x1b'];
const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));
const profile = (adapter, model) => ['crew_profile', { adapter, model }];

/** Gives omp a catalogue for Codex's provider. It has none for Claude's. */
function addCatalogue(box, ids) {
  const file = join(box.home, '.omp/agent/models.yml');
  const { providers } = readJson(file);
  const models = ids.map((id) => ({ ...providers.scripted.models[0], id, name: id }));
  box.write(file, JSON.stringify({ providers: { ...providers, 'openai-codex': { ...providers.scripted, models } } }));
}

async function askingRun(box, ask = 'remove the build directory') {
  const runId = await box.startStandIn([{ ask }]);
  const { approvalId } = await box.attention(runId, 'approval');
  return { runId, approve: ['crew_approval', { op: 'decide', approvalId, decision: 'approve' }] };
}

const pendingCount = async (box) => (await box.call('approval/list', { pending: true })).approvals.length;

describe('what omp asks a person', () => {
  requireVendors();

  it('has the person choose a model once, and then only compares names with it', async () => {
    const box = await leaderSandbox();
    addCatalogue(box, ['trial-alpha', 'trial-beta']);
    const { haiku } = readJson(join(ROOT, 'plugins/adapter-claude/package.json')).crew.models.aliases;
    const other = { limits: { maxConcurrentWorkers: 3 }, adapters: { copilot: { model: 'brand-new' } } };
    const file = box.write('.omp/crew.json', JSON.stringify(other, null, 4));

    await box.interactively({}, async (omp) => {
      async function answering(step, title, keys) {
        const result = omp.call(...step);
        await omp.sees(title);
        omp.type(keys);
        return result;
      }
      const start = ['crew_run', { op: 'start', adapter: 'claude', model: 'haiku', prompt: 'Hello' }];
      const families = /Which model should claude workers use\? From claude's own model families/;
      assert.match(await answering(start, families, ESCAPE), /model-not-configured: .*none was chosen/);
      assert.deepEqual(readJson(file), other);
      assert.deepEqual((await box.call('run/list')).runs, []);

      assert.ok((await answering(profile('claude', 'haiku'), families, ENTER)).includes(`model: ${haiku} (chosen`));
      // The leader's suggestion only says where the cursor starts.
      const catalogue = /Which model should codex workers use\? From omp's catalogue for openai-codex/;
      assert.match(await answering(profile('codex', 'alpha'), catalogue, DOWN + ENTER), /model: trial-beta \(chosen/);
      const stored = {
        ...other,
        adapters: { ...other.adapters, claude: { model: haiku }, codex: { model: 'trial-beta' } },
      };
      assert.deepEqual(readJson(file), stored);

      const [omitted, empty, exact, alias, match, ambiguous, unverified, conflict, unlisted, given] = await omp.calls(
        profile('codex'),
        profile('codex', ''),
        profile('codex', 'trial-beta'),
        profile('claude', 'haiku'),
        profile('codex', 'beta'),
        profile('codex', 'trial'),
        profile('copilot', 'brand-new'),
        profile('codex', 'alpha'),
        profile('omp'),
        profile('omp', 'any/thing'),
      );
      assert.match(exact, /^profile\/register: \{.*\}$/);
      assert.deepEqual([omitted, empty], [exact, exact]);
      assert.ok(alias.endsWith(`\nmodel: ${haiku} (resolved "haiku" via claude's own alias table)`), alias);
      assert.equal(match, `${exact}\nmodel: trial-beta (resolved "beta" -- the only openai-codex model matching it)`);
      assert.match(
        ambiguous,
        /model-ambiguous: "trial" matches 2 models for adapter codex: trial-alpha, trial-beta --/,
      );
      assert.match(
        unverified,
        /\nmodel: brand-new \(not in omp's catalogue for github-copilot; passing through UNVERIFIED/,
      );
      assert.match(
        conflict,
        /model already configured as trial-beta for adapter codex -- crew_profile never overwrites/,
      );
      assert.match(unlisted, /model-not-configured/);
      assert.ok(resultOf(given).profileId);
      assert.deepEqual(readJson(file), stored);
    });
  });

  it("counts the person's decision of an approval, not the model's", async () => {
    const box = await leaderSandbox();
    box.useStandIn();
    const { runId, approve } = await askingRun(box);
    await box.interactively({}, async (omp) => {
      async function answering(step, keys) {
        const result = omp.call(...step);
        await omp.sees(/asks to use act[^]*remove the build directory[^]*Leave it pending/);
        omp.type(keys);
        return result;
      }
      assert.match(await answering(approve, ENTER), /must be decided by a person\n.*`crewd approve /);
      assert.equal(await pendingCount(box), 1);
      const { decision, decidedBy } = resultOf(await answering(approve, DOWN + DOWN + ENTER));
      assert.deepEqual([decision, decidedBy], ['deny', 'human']);
      await until('the worker hears', () => box.logged('answer').length === 1);
      assert.equal((await box.call('run/wait', { runId })).resultText, 'decision: deny');

      const second = await askingRun(box);
      resultOf(await answering(second.approve, DOWN + ENTER));
      await until('the worker hears', () => box.logged('answer').length === 2);
      assert.match(box.logged('answer')[1], /^approve/);

      const unreadable = omp.call(...(await askingRun(box, 'word '.repeat(320))).approve);
      await omp.sees(/too long to show here[^]*Leave it pending[^]*Deny/);
      omp.type(DOWN + ENTER);
      assert.equal(resultOf(await unreadable).decision, 'deny');
    });
  });

  it('decides and stores nothing on a timeout, or with no UI', async () => {
    const box = await leaderSandbox();
    box.useStandIn();
    const { approve } = await askingRun(box);
    const steps = [approve, profile('claude', 'haiku')];
    const unattended = await box.printCalls(...steps);
    const timedOut = await box.interactively({ env: { CREW_DIALOG_TIMEOUT_MS: '200' } }, (omp) => omp.calls(...steps));
    for (const [approval] of [unattended, timedOut]) assert.match(approval, /must be decided by a person/);
    assert.match(unattended[1], /model-not-configured: .*no person to ask/);
    assert.match(timedOut[1], /model-not-configured: .*none was chosen/);
    assert.equal(await pendingCount(box), 1);
    assert.throws(() => readJson(join(box.repository, '.omp/crew.json')), { code: 'ENOENT' });
  });
});
