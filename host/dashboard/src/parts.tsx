import type { ComponentChildren, VNode } from 'preact';
import { Command } from './actions.js';
import type { Row } from './api.js';
import { linkToRun } from './links.js';
import type { Repository } from './repository.js';
import { useStore } from './store.js';
import { NOT_REPORTED } from './wording.js';

const NEUTRAL_MARK = { colour: '#6b7280', path: 'M5 8h6' };
/** The colour of each word for a state. Any other is that of work in progress. */
const TONES: Record<string, string[]> = {
  attention: ['needs you', 'paused', 'held', 'sent back', 'stopped'],
  good: ['done', 'landed', 'verified', 'passed', 'merged'],
  bad: ['failed', 'lost', 'failing'],
  quiet: ['cancelled', 'blocked', 'empty', 'waiting', 'queued', 'released', 'unchanged', 'not run'],
};

export function toneOf(state: string): string {
  return Object.keys(TONES).find((tone) => TONES[tone]!.includes(state)) ?? 'open';
}

export function State({ text }: { text: string }): VNode {
  return <span class={`state ${toneOf(text)}`}>{text}</span>;
}

/** Where a run's work has got to, in the words of `crewd runs`. */
export function workOf({ work }: Pick<Row, 'work'>): string | undefined {
  return work === 'branch' ? 'on branch' : work;
}

export function Panel({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="panel" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export function Adapter({
  name,
  machine,
  repository,
}: {
  name: string;
  machine?: string;
  repository: Repository;
}): VNode {
  const { colour, path } = repository.adapters.find((each) => each.name === name)?.mark ?? NEUTRAL_MARK;
  return (
    <span class="adapter">
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <rect width="16" height="16" rx="4" fill={colour} />
        <path d={path} />
      </svg>
      {machine ? `${name} on ${machine}` : name}
    </span>
  );
}

/** A repository's name, if there are several. Two of one name are told apart by their paths. */
export function nameAmong(repositories: Repository[], repository: Repository): string {
  if (repositories.length === 1) return '';
  const isShared = repositories.some((other) => other !== repository && other.name === repository.name);
  return isShared ? repository.info.path : repository.name;
}

export function Place({ repository }: { repository: Repository }): VNode | null {
  const name = nameAmong(useStore().repositories, repository);
  return name ? (
    <span class="place muted" title={repository.info.path}>
      {name}
    </span>
  ) : null;
}

export function RunLink({ runId }: { runId: string }): VNode {
  return (
    <a class="id" href={linkToRun(runId)}>
      {runId.slice(0, 8)}
    </a>
  );
}

export function Amount({ text }: { text: string }): VNode {
  return <span class={text === NOT_REPORTED ? 'muted' : ''}>{text}</span>;
}

/** Crew's own words, in which a command stands between backticks. */
export function Advice({ text }: { text: string }): VNode {
  return <>{text.split('`').map((part, index) => (index % 2 ? <Command key={index} text={part} /> : part))}</>;
}

export function Figures({ figures }: { figures: [label: string, value: string][] }): VNode {
  return (
    <dl class="figures">
      {figures.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>
            <Amount text={value} />
          </dd>
        </div>
      ))}
    </dl>
  );
}
