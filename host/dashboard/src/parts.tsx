import type { RunRow } from '@crewd/protocol';
import { commandsFor, isFinal, statusOf } from '@crewd/protocol/board';
import type { ComponentChildren, VNode } from 'preact';
import type { Snapshot } from './api.js';
import { NOT_REPORTED, wordsOf } from './wording.js';

const NEUTRAL_MARK = { colour: '#6b7280', path: 'M5 8h6' };

export interface RowProps {
  row: RunRow;
  marks: Snapshot['marks'];
}

export function Panel({ title, children }: { title: string; children: ComponentChildren }): VNode {
  return (
    <section class="panel" aria-label={title}>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

export function Adapter({ row: { adapter }, marks }: RowProps): VNode {
  const { colour, path } = (Object.hasOwn(marks, adapter) && marks[adapter]) || NEUTRAL_MARK;
  return (
    <span class="adapter">
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <rect width="16" height="16" rx="4" fill={colour} />
        <path d={path} />
      </svg>
      {adapter}
    </span>
  );
}

export function toneOf({ state, attention }: RunRow): string {
  if (attention) return 'attention';
  if (state === 'succeeded') return 'good';
  if (state === 'failed' || state === 'lost') return 'bad';
  return isFinal(state) ? 'quiet' : 'open';
}

export function State({ row }: { row: RunRow }): VNode {
  return <span class={`state ${toneOf(row)}`}>{statusOf(row)}</span>;
}

export function RunLink({ runId }: { runId: string }): VNode {
  return (
    <a class="id" href={`#${runId}`}>
      {runId.slice(0, 8)}
    </a>
  );
}

export function Amount({ text }: { text: string }): VNode {
  return <span class={text === NOT_REPORTED ? 'muted' : ''}>{text}</span>;
}

/** Shows what a run needs from a person, and the commands that resolve it. `row.attention` must be set. */
export function AttentionCard({ row, marks }: RowProps): VNode {
  const attention = row.attention!;
  return (
    <article class="call">
      <p class="line">
        <RunLink runId={row.runId} /> <Adapter row={row} marks={marks} /> <strong>{wordsOf(attention.kind)}</strong>
      </p>
      <p class="text">{attention.detail}</p>
      <p class="line">
        {commandsFor(row.runId, attention).map((command) => (
          <code key={command}>{command}</code>
        ))}
      </p>
    </article>
  );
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
