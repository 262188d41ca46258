import { singleton } from 'tsyringe';
import { Journal } from '../journal/journal.js';
import { Records } from '../journal/records.js';
import type { Methods, Router } from '../rpc/router.js';
import { Tasks } from './tasks.js';

@singleton()
export class TaskMethods implements Methods {
  constructor(
    private readonly journal: Journal,
    private readonly records: Records,
    private readonly tasks: Tasks,
  ) {}

  register(router: Router): void {
    router.add('task/get', 'read', ({ taskId }) => this.records.tasks.get(taskId));
    router.add('task/upsert', 'lead', (params, caller) =>
      this.journal.commitReply((change) => ({ taskId: this.tasks.upsert(change, params, caller) })),
    );
  }
}
