import { sandbox } from '../../support/sandbox.js';

const steps = [];

/** Has `step` run when the enclosing `scoped` ends. */
export function defer(step) {
  steps.push(step);
}

async function unwindTo(depth) {
  while (steps.length > depth) await Promise.resolve().then(steps.pop()).catch(console.error);
}

/** Nothing that `work` starts is left to weigh on the next measurement. Scopes nest, but do not run side by side. */
export function scoped(work) {
  const depth = steps.length;
  return work().finally(() => unwindTo(depth));
}

export function cleanUpAll() {
  return unwindTo(0);
}

export async function scopedSandbox(options) {
  const box = await sandbox(options);
  defer(() => box.dispose());
  return box;
}
