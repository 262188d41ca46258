import type { Feature } from '../../core/feature.js';
import { BriefMethods } from './brief-methods.js';
import { BriefNotices } from './brief-notices.js';
import { BRIEF_REVISIONS, briefId, BriefStore } from './brief-store.js';
import { TaskContext } from './context.js';
import { NOTES, Notes } from './notes.js';

export { BriefMethods } from './brief-methods.js';
export { BriefNotices } from './brief-notices.js';
export { BRIEF_REVISIONS, BriefStore, requireBrief } from './brief-store.js';
export { TaskContext } from './context.js';
export { Notes, NOTES } from './notes.js';

/** What is written down about a task: its brief and revisions, its notes, and a short view of all its records. */
export const BRIEFS: Feature = {
  name: 'briefs',
  services: [BriefStore, BriefNotices, BriefMethods, Notes, TaskContext],
  tables: [BRIEF_REVISIONS, NOTES],
  projections: {
    briefRevised(records, brief, { taskId, timestamp }) {
      records
        .table(BRIEF_REVISIONS)
        .put(briefId(taskId!, brief.revision), { taskId: taskId!, ...brief, createdAt: timestamp });
      records.tasks.update(taskId!, { briefRevision: brief.revision, updatedAt: timestamp });
    },
    briefSubmitted({ runs }, briefNotice, { runId }) {
      runs.update(runId!, { briefNotice });
    },
    briefAdopted({ runs }, { revision }, { runId }) {
      runs.update(runId!, { adoptedBriefRevision: revision });
    },
    noteAdded(records, { note }) {
      records.table(NOTES).put(note.noteId, note);
    },
  },
};
