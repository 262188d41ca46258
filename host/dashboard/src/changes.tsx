import type { Result } from '@crewd/protocol';
import { action, showHidden } from '@crewd/protocol/board';
import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { once, useActing } from './actions.js';
import { filesOf, messageOf, placeOf } from './diff-files.js';
import type { DiffFile, DiffLine, LineComment } from './diff-files.js';
import { useKept, useRead } from './hooks.js';
import { Advice, Panel } from './parts.js';
import { useStore } from './store.js';
import type { Found } from './store.js';

const MARKERS = { added: '+', removed: '-', same: ' ', note: '' };

interface Commenting {
  comments: LineComment[];
  /** Null where the page may only read. */
  setComments: ((comments: LineComment[]) => void) | null;
}

function isAt(comment: LineComment, path: string, line: DiffLine): boolean {
  return placeOf(comment.path, comment.line) === placeOf(path, line) && comment.line.text === line.text;
}

function CommentField({ comment, comments, setComments }: { comment: LineComment } & Commenting): VNode {
  const edit = (text: string): void =>
    setComments!(comments.map((each) => (each === comment ? { ...each, text } : each)));
  return (
    <div class="comment">
      <textarea
        aria-label={`Your comment on ${placeOf(comment.path, comment.line)}`}
        placeholder="Your comment"
        rows={2}
        value={comment.text}
        ref={(field) => {
          const isJustOpened = comment.text === '' && comment === comments.at(-1);
          if (isJustOpened && document.activeElement?.closest('.number')) field?.focus();
        }}
        onInput={({ currentTarget }) => edit(currentTarget.value)}
      />
      <button onClick={() => setComments!(comments.filter((each) => each !== comment))}>Remove</button>
    </div>
  );
}

function Lines({ file: { path, hunks }, ...commenting }: { file: DiffFile } & Commenting): VNode {
  const { comments, setComments } = commenting;
  const rowOf = (line: DiffLine, isFirstChange: boolean): VNode[] => {
    const comment = comments.find((each) => isAt(each, path, line));
    const numbers = [<span>{line.old}</span>, <span>{line.new}</span>];
    const open = (): void => (comment ? undefined : setComments!([...comments, { path, line, text: '' }]));
    const row = (
      <div class={`row ${line.kind}`}>
        {setComments && line.kind !== 'note' ? (
          <button
            class="number"
            tabIndex={isFirstChange ? 0 : -1}
            aria-label={`Comment on ${placeOf(path, line)}`}
            onClick={open}
          >
            {numbers}
          </button>
        ) : (
          <span class="number">{numbers}</span>
        )}
        <span class="source">{MARKERS[line.kind] + showHidden(line.text)}</span>
      </div>
    );
    return comment ? [row, <CommentField comment={comment} {...commenting} />] : [row];
  };
  return (
    <>
      {hunks.map((lines) => {
        const first = lines.find(({ kind }) => kind !== 'same');
        return <div class="hunk">{lines.map((line) => rowOf(line, line === first))}</div>;
      })}
    </>
  );
}

/** Tab stops once in each hunk, and the arrow keys go from line to line. */
function moveByArrow(event: KeyboardEvent): void {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const buttons = step ? [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>('button.number')] : [];
  if (!buttons.includes(event.target as HTMLElement)) return;
  event.preventDefault();
  buttons[buttons.indexOf(event.target as HTMLElement) + step!]?.focus();
}

function Files({ files, ...commenting }: { files: DiffFile[] } & Commenting): VNode {
  const heading = ({ path, remark, added, removed }: DiffFile): VNode => (
    <>
      <span class="path">{showHidden(path).replaceAll('\n', '␊')}</span> <span class="muted">{showHidden(remark)}</span>{' '}
      {added + removed > 0 && (
        <span class="muted">
          +{added} −{removed}
        </span>
      )}
    </>
  );
  const reveal = (index: number): void => document.querySelectorAll<HTMLElement>('.diff summary')[index]!.focus();
  return (
    <>
      {files.length > 1 && (
        <ol class="files" aria-label="Files">
          {files.map((file, index) => (
            <li key={file.path}>
              <button onClick={() => reveal(index)}>{heading(file)}</button>
            </li>
          ))}
        </ol>
      )}
      <div class="diff" onKeyDown={moveByArrow}>
        {files.map((file, index) => (
          <details key={`${index}/${file.path}`} open>
            <summary>{heading(file)}</summary>
            <Lines file={file} {...commenting} />
          </details>
        ))}
      </div>
    </>
  );
}

/** A run's diff. Reading a workspace is costly, so it is read only when the run has moved on, or on request. */
export function Changes({ repository, row }: Found): VNode {
  const { runId, adapter, status, work, change, details } = row;
  const { canAct } = useStore();
  const [requests, setRequests] = useState(0);
  const version = JSON.stringify([status, work, change, details.turns]);
  const { value: diff, problem } = useRead<Result<'run/preview'>>(repository, `runs/${runId}/diff`, version, requests);
  const files = useMemo(() => filesOf(diff?.patch ?? '', diff?.cutFiles), [diff?.patch]);
  const [comments, setComments] = useKept<LineComment[]>(`comments/${runId}`, []);
  const [act, isBusy] = useActing(repository);
  const commenting = { comments, setComments: canAct ? setComments : null };
  const body = useMemo(() => <Files files={files} {...commenting} />, [files, comments, canAct]);
  const written = comments.filter(({ text }) => text.trim() !== '');
  const outdated = comments.filter(
    (comment) => !files.some(({ path, hunks }) => hunks.flat().some((line) => isAt(comment, path, line))),
  );
  const send = async (): Promise<void> => {
    const text = messageOf(written);
    const sending = details.completedAt
      ? action('Send', 'run/retry', { priorRunId: runId, adapter, resume: true, title: row.title, prompt: text })
      : action('Send', 'message/send', { runId, kind: 'followUp', payload: text });
    if (await act(sending)) setComments([]);
  };
  return (
    <Panel title="Changes">
      <button class="corner" onClick={() => setRequests(requests + 1)}>
        Refresh
      </button>
      {problem && (
        <p class="muted">
          {diff ? 'This may be out of date' : 'It cannot be read'}: {problem}.
        </p>
      )}
      {!problem && (!diff || diff.reason) && <p class="muted">{diff?.reason ?? 'Reading the workspace…'}</p>}
      {diff?.isCut && (
        <p class="muted">
          <Advice text={`Some of this is cut. \`crewd diff ${runId.slice(0, 8)}\` has all of it.`} />
        </p>
      )}
      {files.length > 0 && body}
      {diff &&
        outdated.map((comment) => (
          <div key={placeOf(comment.path, comment.line)}>
            <p class="muted">On {placeOf(comment.path, comment.line)}, which has changed since:</p>
            <CommentField comment={comment} {...commenting} />
          </div>
        ))}
      {canAct && files.length + comments.length > 0 && (
        <p class="line review">
          <button disabled={isBusy || written.length === 0} onClick={once(send)}>
            Send {written.length === 1 ? '1 comment' : `${written.length || ''} comments`}
          </button>
          <span class="muted">Click a line's number to comment on it.</span>
        </p>
      )}
    </Panel>
  );
}
