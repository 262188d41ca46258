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
const HEADER = ['Measure', 'Target', 'Floor', 'Poller', 'Crew', 'Verdict'];

export function describeMachine(script) {
  const { dependencies } = JSON.parse(readFileSync(join(ROOT, 'fixtures/vendors/package.json'), 'utf8'));
  const versions = Object.entries(PACKAGES).map(([vendor, name]) => `${vendor} ${dependencies[name]}`);
  const tmux = execFileSync('tmux', ['-V'], { encoding: 'utf8' }).trim();
  return [
    `Measured by \`npm run ${script}\` on ${new Date().toISOString().slice(0, 10)}:`,
    `${availableParallelism()} cores of ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GB,`,
    `${type()} ${/^[\d.]+/.exec(release())}, load ${loadavg()[0].toFixed(1)} at the start.`,
    `Node ${process.versions.node}, ${tmux}, ${versions.join(', ')}.`,
  ].join(' ');
}

export function layOut([header, ...rows]) {
  const widths = header.map((_, column) => Math.max(...[header, ...rows].map((row) => row[column].length)));
  return [header, widths.map((width) => '-'.repeat(width)), ...rows]
    .map((row) => `| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`)
    .join('\n');
}

export function tableOf(lines) {
  const rows = lines.map(({ measure, target, floor, poller, crew, holds }) =>
    [measure, target, floor, poller, crew, { true: 'met', false: 'MISSED' }[holds]].map((cell) => cell ?? '-'),
  );
  return layOut([HEADER, ...rows]);
}

export async function writeToDocs(marker, report) {
  const marked = new RegExp(`(?<=<!-- ${marker} -->)[^]*(?=<!-- /${marker} -->)`);
  const page = readFileSync(PAGE, 'utf8').replace(marked, () => `\n\n${report}\n\n`);
  writeFileSync(PAGE, await format(page, { ...(await resolveConfig(PAGE)), filepath: PAGE }));
}
