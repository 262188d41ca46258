import type { Item, Notice } from '../wire.js';

/** Far more than the host keeps of a tool's input or output, and far less than an image in one can be. */
const MAX_TOOL_CHARS = 64 * 1024;

function reportedItem(item: Item, isDone: boolean): Item | undefined {
  const { type, id, clientId, text } = item;
  if (type === 'reasoning' || type === 'hookPrompt') return undefined;
  if (type === 'userMessage') return isDone ? { type, id, clientId } : undefined;
  if (type === 'agentMessage' || type === 'plan') return isDone ? { type, id, text } : undefined;
  const clip = (_key: string, value: unknown): unknown =>
    typeof value === 'string' ? value.slice(0, MAX_TOOL_CHARS) : (value ?? undefined);
  return JSON.parse(JSON.stringify(item, clip)) as Item;
}

/** The part of a notification that the adapter reads, if any. Reasoning and the text of prompts stay here. */
export function reportedPart(method: string, notice: Notice): Notice | undefined {
  const { threadId, turnId, turn, item, run } = notice;
  switch (method) {
    case 'turn/started':
    case 'turn/completed':
      return { threadId, turn: turn && { id: turn.id, status: turn.status, error: turn.error } };
    case 'item/started':
    case 'item/completed': {
      const reported = item && reportedItem(item, method === 'item/completed');
      return reported && { threadId, turnId, item: reported };
    }
    case 'hook/completed':
      return run?.status === 'blocked' || run?.status === 'stopped' ? notice : undefined;
    case 'thread/tokenUsage/updated':
    case 'account/rateLimits/updated':
      return notice;
    default:
      return undefined;
  }
}
