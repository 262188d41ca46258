// Loaded into a daemon, it notes the time of each thing that the daemon does to a worker.
import { subscribe } from 'node:diagnostics_channel';
import { appendFileSync } from 'node:fs';
import { WORKER_TRACE_CHANNEL } from '@crewd/protocol';

subscribe(WORKER_TRACE_CHANNEL, ({ kind, action }) => {
  if (kind !== 'action' || action.type === 'reply') return;
  appendFileSync(process.env.TRACE_MARKS, `${performance.timeOrigin + performance.now()}\n`);
});
