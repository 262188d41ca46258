import assert from 'node:assert/strict';
import { SCENARIOS } from '@crewd/conformance';
import { findProblem } from '@crewd/protocol/validate';

export const ADAPTERS = ['claude', 'codex', 'copilot', 'ompRpc', 'gemini', 'opencode', 'cline'];

/** Checks that a command passed each built-in adapter in these scenarios, and gives the reports. */
export function checkProven({ status, stdout, stderr }, scenarios = SCENARIOS, adapters = ADAPTERS) {
  assert.equal(status, 0, stderr);
  const reports = JSON.parse(stdout);
  assert.deepEqual(
    reports.map(({ adapter }) => adapter),
    adapters.map((name) => `${name}-tui`),
  );
  for (const report of reports) {
    assert.equal(findProblem('AdapterReport', report), undefined);
    assert.deepEqual(
      report.scenarios.map(({ name, outcome }) => [name, outcome]),
      scenarios.map(({ name }) => [name, 'pass']),
      stderr,
    );
    if (scenarios === SCENARIOS)
      assert.deepEqual([report.passed, report.effectiveCapabilities], [true, report.declaredCapabilities]);
  }
  return reports;
}
