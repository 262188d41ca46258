import { describeCost } from '@crewd/protocol';
import type { Result } from '@crewd/protocol';
import { fit, widthOf } from '../../core/commands/columns.js';
import { withDaemon } from '../../core/commands/daemon-client.js';
import type { Invocation } from '../../core/commands/invocation.js';
import { oneLine, table } from '../../core/commands/output.js';
import { count, shortId } from '../../system/text.js';

type Report = Result<'cost/report'>;

/** With this length, the table fits 80 columns. */
const LABEL_CHARS = 34;

const COMPACT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

function rowOf(label: string, sum: Report['total']): string[] {
  const { runs, unknownRuns, inputTokens, cachedInputTokens, outputTokens, cost } = sum;
  const hasTokens = inputTokens + outputTokens > 0;
  const tokens = [inputTokens, cachedInputTokens, outputTokens].map((amount) =>
    hasTokens ? COMPACT.format(amount) : '-',
  );
  const dollars = cost ? `${describeCost(cost)}${unknownRuns > 0 ? '+' : ''}` : 'unknown';
  return [fit(oneLine(label, Infinity), LABEL_CHARS), String(runs), ...tokens, dollars];
}

function describeUnknown({ total: { unknownRuns, cost }, unpriced }: Report): string[] {
  if (unknownRuns === 0) return [];
  const causes = unpriced.map(({ adapter, model, runs }) => {
    const cause = model === null ? 'reported no tokens or no model' : `no price for ${model}`;
    return `  ${count(runs, 'run')} of ${adapter}: ${cause}`;
  });
  const model = unpriced.find((cause) => cause.model !== null)?.model;
  const remedy = model
    ? [
        'To price them, put US dollars for a million tokens in crew.json. For example:',
        `  "prices": { ${JSON.stringify(model)}:`,
        '    { "input": 3, "cachedInput": 0.3, "output": 15 } }',
      ]
    : ['If an adapter reports tokens but no model, start its runs with --model.'];
  const runs = count(unknownRuns, 'run');
  return [cost ? `+ leaves out ${runs} of unknown cost:` : `The cost of ${runs} is unknown:`, ...causes, ...remedy];
}

function describeReport(report: Report, by: string): string {
  const { total, groups, omitted } = report;
  if (total.runs === 0) return 'Nothing was spent.';
  const rows = groups.map((group) =>
    rowOf(by === 'task' ? `${shortId(group.key)} ${group.title ?? ''}` : group.key, group),
  );
  const notes = [
    ...(omitted > 0 ? [`The total includes ${omitted} more rows. Narrow the period with --since.`] : []),
    ...(total.cost?.isEstimate ? ['~ is estimated, in whole or in part, from the prices of tokens.'] : []),
    ...describeUnknown(report),
  ];
  const header = [by.toUpperCase(), 'RUNS', 'INPUT', 'CACHED', 'OUTPUT', 'COST'];
  return [table([header, ...rows, rowOf('total', total)], widthOf), ...(notes.length > 0 ? ['', ...notes] : [])].join(
    '\n',
  );
}

/** The caller's zone. One that has no name, such as `TZ=UTC+3`, is given as its present offset in whole hours. */
function localZone(): string {
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
  if (/^(UTC$|\w+\/(?!Unknown))/.test(timeZone ?? '')) return timeZone;
  const hoursWest = Math.round(new Date().getTimezoneOffset() / 60);
  return `Etc/GMT${hoursWest < 0 ? '' : '+'}${hoursWest}`;
}

export function showCost(invocation: Invocation): Promise<void> {
  const by = invocation.choice('--by', ['adapter', 'task', 'day']) ?? 'adapter';
  const params = { since: invocation.time('--since'), by, timeZone: localZone() };
  return withDaemon(invocation, async (client) => {
    const report = await client.call('cost/report', params);
    invocation.report(report, describeReport(report, by));
  });
}
