import type { AdapterReport, DisplayReport } from '@crewd/protocol';

type Results = DisplayReport['scenarios'];
type Scenarios = Pick<AdapterReport | DisplayReport, 'scenarios'> & { setups?: Results };

export function hasFailure({ scenarios, setups = [] }: Scenarios): boolean {
  return [...scenarios, ...setups].some(({ outcome }) => outcome === 'fail');
}

export function failedCore({ scenarios }: Scenarios): string[] {
  return scenarios.filter(({ core, outcome }) => core && outcome === 'fail').map(({ name }) => name);
}

function countsOf(results: Results, what: string): string[] {
  const named = (outcome: string): string[] =>
    results.filter((result) => result.outcome === outcome).map(({ name }) => name);
  const [failed, skipped] = [named('fail'), named('skipped')];
  return [
    `${named('pass').length} of ${results.length} ${what} passed`,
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
