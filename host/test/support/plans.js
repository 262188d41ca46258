// What the tests of the queue and of plans do with a box of either kind.
import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { withRepository } from './repository.js';
import { STAND_IN, tool, until } from './sandbox.js';

const OTHER = fileURLToPath(new URL('other-stand-in', import.meta.url));

export const quota = (resetsAt) => ({ emit: { type: 'turnEnded', outcome: 'quota', detail: 'no credit', resetsAt } });
export const spend = (costUsd) => ({ emit: { type: 'usage', key: 'all', usage: { inputTokens: 10, costUsd } } });
export const verdict = (given, findings) => tool('crew_review', { verdict: given, findings });

/** A task that adds a line to a file of its own name, so that doing it twice shows. */
export const task = (id, more) => ({ id, prompt: `Write ${id}`, ...more });

const PLANS = {
  /** Installs the stand-in as `standIn` and as `other`. */
  useStandIns(layer = {}) {
    this.configure({ plugins: [STAND_IN, OTHER], ...layer });
  },

  submit(tasks, more = {}) {
    const defaults = { adapter: 'standIn', ...more.defaults };
    return this.call('plan/submit', { name: 'units', callerEnv: this.env, ...more, defaults, tasks });
  },

  async settled(more) {
    const plan = await this.call('plan/wait', { name: 'units', timeoutMs: 100_000, callerEnv: undefined, ...more });
    assert.equal(plan.timedOut, false, JSON.stringify(plan));
    return plan;
  },

  async runPlan(tasks, more) {
    await this.submit(tasks, more);
    return this.settled();
  },

  /** Waits until the tasks that are named have these states, and gives the plan. */
  async planWhen(expected) {
    let plan;
    const holds = async () => {
      plan = await this.call('plan/status', { name: 'units' });
      return Object.entries(expected).every(([id, state]) => statesOf(plan)[id] === state);
    };
    await until(JSON.stringify(expected), holds).catch((error) => {
      throw new Error(`${error.message}: ${JSON.stringify(plan)}`);
    });
    return plan;
  },

  async inbox() {
    return (await this.call('inbox/list')).items;
  },

  onBranch(file, branch = 'crew/units') {
    return this.git('show', `${branch}:${file}`);
  },
};

export function statesOf({ tasks }) {
  return Object.fromEntries(tasks.map(({ id, state }) => [id, state]));
}

export function withPlans(box, layer) {
  Object.assign(withRepository(box), PLANS).useStandIns(layer);
  return box;
}

/**
 * Has the in-memory vendors play a script. A rule is a pattern for the prompt, and the steps for each time that it
 * matches; the last repeat. Without a rule a task writes its file, and a reviewer approves.
 */
export function play(box, ...rules) {
  const counts = new Map();
  box.stepsFor = (prompt) => {
    const rule = rules.find(([pattern]) => pattern.test(prompt));
    if (rule) {
      counts.set(rule, (counts.get(rule) ?? 0) + 1);
      return rule[Math.min(counts.get(rule), rule.length - 1)];
    }
    const [, id] = /^Write (\S+)/.exec(prompt) ?? [];
    if (prompt.startsWith('Review ')) return [verdict('approve')];
    return id ? [{ run: `echo ${id} >> ${id}` }, { say: `Wrote ${id}.` }] : [{ say: 'Nothing to do.' }];
  };
}
