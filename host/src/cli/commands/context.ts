import { withTask } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { shortId } from '../output.js';
import { promptText } from '../prompt-text.js';

export function context(invocation: Invocation): Promise<void> {
  const request = {
    role: invocation.choice('--role', ['worker', 'reviewer', 'leader']),
    since: invocation.text('--since'),
    maxChars: invocation.whole('--max-chars', 0),
  };
  return withTask(invocation, async (client, taskId) => {
    const view = await client.call('task/context', { taskId, ...request });
    invocation.report(view, view.text);
  });
}

export async function note(invocation: Invocation): Promise<void> {
  const text = await promptText(invocation, '--file');
  await withTask(invocation, async (client, taskId) => {
    invocation.report(await client.call('task/note', { taskId, text }), `noted on task ${shortId(taskId)}`);
  });
}
