import type { AdapterReport, DisplayReport } from '@crewd/protocol';

type Results = DisplayReport['scenarios'];
type Scenarios = Pick<AdapterReport | DisplayReport, 'scenarios'> & { setups?: Results };

export function hasFailure({ scenarios, setups = [] }: Scenarios): boolean {
  return [...scenarios, ...setups].some(({ outcome }) => outcome === 'fail');
}

export function failedCore({ scenarios }: Scenarios): string[] {
  return scenarios.filter(({ core, outcome }) => core && outcome === 'fail').map(({ name }) => name);
}

/** How many were tried and passed, how many could have, and how many were not tried because they are not declared. */
export function scoreOf(
  results: Results,
  total: number = results.length,
): { passed: number; of: number; untried: number } {
  const untried = results.filter((result) => result.untried).length;
  return { passed: results.filter(({ passed }) => passed).length - untried, of: total - untried, untried };
}

function countsOf(results: Results, what: string): string[] {
  const named = (outcome: string): string[] =>
    results.filter((result) => result.outcome === outcome).map(({ name }) => name);
  const [failed, skipped, { passed, of, untried }] = [named('fail'), named('skipped'), scoreOf(results)];
  return [
    `${passed} of ${of} ${what} passed`,
    ...(untried > 0 ? [`${untried} not tried`] : []),
    ...(failed.length > 0 ? [`failed: ${failed.join(', ')}`] : []),
    ...(skipped.length > 0 ? [`${skipped.length} skipped`] : []),
  ];
}

export function summaryOf({ scenarios, setups, error }: Scenarios & { error?: string }): string {
  return [
    ...(setups && scenarios.length === 0 ? [] : countsOf(scenarios, 'scenarios')),
    ...(setups ? countsOf(setups, 'set-ups') : []),
    ...(error === undefined ? [] : [error]),
  ].join('; ');
}
