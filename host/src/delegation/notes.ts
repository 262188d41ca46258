import { randomUUID } from 'node:crypto';
import type { Result, Run, TaskNote } from '@crewd/protocol';
import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Redactor } from '../journal/redactor.js';
import type { Methods, Router } from '../rpc/router.js';
import { requireWorkerText } from '../runs/prompts.js';
import { RunEditors } from '../runs/run-editor.js';
import { Tasks } from '../tasks/tasks.js';

/** What anyone wants a task's later readers to know. Notes are only ever added. */
@singleton()
export class Notes implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly redactor: Redactor,
    private readonly editors: RunEditors,
    private readonly tasks: Tasks,
  ) {}

  register(router: Router): void {
    router.add('task/note', 'lead', ({ taskId, text }, caller) => {
      const note = this.compose(
        { taskId, runId: null, author: caller.role === 'operator' ? 'operator' : 'leader' },
        text,
      );
      return this.journal.commitReply((change) => {
        this.tasks.claim(change, taskId, caller);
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
    return { noteId: randomUUID(), ...origin, text: this.redactor.text(text), createdAt: new Date().toISOString() };
  }
}
