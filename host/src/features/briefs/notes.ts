import { randomUUID } from 'node:crypto';
import type { Result, Run, TaskNote } from '@crewd/protocol';
import type { Service } from '../../core/feature.js';
import { Journal } from '../../core/journal/journal.js';
import { Redactor } from '../../core/journal/redactor.js';
import { BY_RUN_COLUMN, derivedTable } from '../../core/journal/table.js';
import type { Router } from '../../core/rpc/router.js';
import { RunEditors } from '../../core/runs/run-editor.js';
import { Tasks } from '../../core/runs/tasks.js';
import { requireWorkerText } from '../../core/runs/text-limits.js';
import { Clock } from '../../system/clock.js';
import { service } from '../../system/injection.js';

export const NOTES = derivedTable<TaskNote, { taskId: string }>('notes', BY_RUN_COLUMN, { taskId: 'task_id' });

/** What anyone wants a task's later readers to know. Notes are only ever added. */
@service()
export class Notes implements Service {
  constructor(
    private readonly journal: Journal,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
    private readonly clock: Clock,
  ) {}

  register(router: Router): void {
    router.add('task/note', 'lead', ({ taskId, text }, actor) => {
      const note = this.compose(
        { taskId, runId: null, author: actor.role === 'operator' ? 'operator' : 'leader' },
        text,
      );
      return this.journal.commitReply((change) => {
        this.tasks.claim(change, taskId, actor);
        change.append({ taskId }, { type: 'noteAdded', payload: { note } });
        return { noteId: note.noteId };
      });
    });
  }

  addFrom({ runId, taskId }: Run, text: string): Promise<Result<'coordination/note'>> {
    const note = this.compose({ taskId, runId, author: 'worker' }, text);
    return this.editors.commit(runId, (editor) => {
      editor.append({ type: 'noteAdded', payload: { note } });
      return { noteId: note.noteId, sequence: this.journal.lastSequence };
    });
  }

  private compose(origin: Pick<TaskNote, 'taskId' | 'runId' | 'author'>, text: string): TaskNote {
    requireWorkerText(text, '$.text', 'Put the text in a file, and name that file in the note.');
    return { noteId: randomUUID(), ...origin, text: this.redactor.text(text), createdAt: this.clock.timestamp() };
  }
}
