import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg, release, totalmem, type } from 'node:os';
import { join } from 'node:path';
import { format, resolveConfig } from 'prettier';
import { ROOT } from '../../support/sandbox.js';

const PAGE = join(ROOT, 'docs/performance.md');
const PACKAGES = {
  claude: '@anthropic-ai/claude-code',
  codex: '@openai/codex',
  copilot: '@github/copilot',
  omp: '@oh-my-pi/pi-coding-agent',
};

export function describeMachine() {
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'fixtures/vendors/package.json'), 'utf8'));
  const versions = Object.entries(PACKAGES).map(([vendor, name]) => `${vendor} ${dependencies[name]}`);
  const tmux = execFileSync('tmux', ['-V'], { encoding: 'utf8' }).trim();
  return [
    `Measured by \`npm run bench\` on ${new Date().toISOString().slice(0, 10)}:`,
    `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB,`,
    `${type()} ${/^[\d.]+/.exec(release())}, load ${loadavg()[0].toFixed(1)} at the start.`,
    `Node ${process.versions.node}, ${tmux}, ${versions.join(', ')}.`,
  ].join(' ');
}

function layOut([header, ...rows]) {
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column].length)));
  return [header, widths.map((width) => '-'.repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`)
    .join('\n');
}

/** A line with a target, one of a launch's `steps`, or a plain figure. Each kind has a table. */
export function tablesOf(lines) {
  const [targets, launches, figures] = [
    lines.filter(({ holds }) => holds !== undefined),
    lines.filter(({ steps }) => steps),
    lines.filter(({ holds }) => holds === undefined),
  ];
  const tables = {
    targets: [
      ['Work', 'Baseline', 'Crew', 'Target', 'Verdict'],
      ...targets.map(({ measure, baseline = '-', crew, target = '-', holds }) => [
        measure,
        baseline,
        crew,
        target,
        holds ? 'met' : 'MISSED',
      ]),
    ],
    launch: [
      ['Step, in ms', ...launches.map(({ vendor }) => vendor)],
      ...Object.keys(launches[0]?.steps ?? {}).map((step) => [
        step,
        ...launches.map(({ steps }) => steps[step].toFixed(0)),
      ]),
    ],
    figures: [['Measure', 'Figure'], ...figures.map(({ measure, crew }) => [measure, crew])],
  };
  return Object.fromEntries(
    Object.entries(tables).flatMap(([name, rows]) => (rows.length > 1 ? [[name, layOut(rows)]] : [])),
  );
}

/** Puts each part between its markers. */
export async function writeToDocs(parts) {
  let page = readFileSync(PAGE, 'utf8');
  for (const [marker, text] of Object.entries(parts))
    page = page.replace(
      new RegExp(`(?<=<!-- ${marker} -->)[^]*(?=<!-- /${marker} -->)`),
      () => `

${text}

`,
    );
  writeFileSync(PAGE, await format(page, { ...(await resolveConfig(PAGE)), filepath: PAGE }));
}
