import type { AdapterReport, DisplayReport } from '@crewd/protocol';

type Scenarios = Pick<AdapterReport | DisplayReport, 'scenarios'>;

export function hasFail({ scenarios }: Scenarios): boolean {
  return scenarios.some(({ outcome }) => outcome === 'fail');
}

export function failedCore({ scenarios }: Scenarios): string[] {
  return scenarios.filter(({ core, outcome }) => core && outcome === 'fail').map(({ name }) => name);
}

export function scoreOf({ scenarios, error }: Scenarios & { error?: string }): string {
  const named = (outcome: string): string[] =>
    scenarios.filter((scenario) => scenario.outcome === outcome).map(({ name }) => name);
  const [failed, skipped] = [named('fail'), named('skipped')];
  return [
    `${named('pass').length} of ${scenarios.length} scenarios passed`,
    failed.length > 0 && `failed: ${failed.join(', ')}`,
    skipped.length > 0 && `${skipped.length} skipped`,
    error,
  ]
    .filter(Boolean)
    .join('; ');
}
