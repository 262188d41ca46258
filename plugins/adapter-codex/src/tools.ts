// The app-server's items that are tool calls, under the names that the rollout gives those tools.
import type { Observation } from '@crewd/protocol/plugin';
import type { Item } from './wire.js';

function textOf(value: unknown): string | undefined {
  if (value === undefined || value === null) return undefined;
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function callOf(item: Item): [name: string, input: unknown] | undefined {
  const { tool = 'tool' } = item;
  switch (item.type) {
    case 'commandExecution':
      return item.source === 'userShell' ? undefined : ['exec_command', item.command];
    case 'fileChange':
      return ['apply_patch', item.changes];
    case 'mcpToolCall':
    case 'dynamicToolCall':
      return [tool, item.arguments];
    case 'collabAgentToolCall':
      return [tool.replace(/[A-Z]/g, '_$&').toLowerCase(), item.prompt];
    case 'webSearch':
      return ['web_search', item.query];
    case 'imageView':
      return ['view_image', item.path];
    case 'imageGeneration':
      return ['image_generation', undefined];
    default:
      return undefined;
  }
}

export function toolStarted(item: Item): Observation | undefined {
  const call = callOf(item);
  return call && { type: 'toolStarted', callId: item.id, name: call[0], detail: textOf(call[1]) };
}

export function toolEnded({ id, status = 'completed', error, aggregatedOutput, result }: Item): Observation {
  const detail = textOf(error ?? aggregatedOutput ?? result);
  return { type: 'toolEnded', callId: id, ok: status === 'completed', detail };
}
