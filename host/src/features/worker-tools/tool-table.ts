import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { MethodName } from '@crewd/protocol';
import type { Tool } from '@modelcontextprotocol/sdk/types.js';

export interface WorkerTool extends Pick<Tool, 'name' | 'description' | 'inputSchema'> {
  method: MethodName;
}

/** Reads the table of worker tools, which the build derives from the schemas of the worker methods. */
export function readWorkerToolTable(): WorkerTool[] {
  const file = createRequire(import.meta.url).resolve('@crewd/protocol/worker-tools.json');
  return JSON.parse(readFileSync(file, 'utf8')) as WorkerTool[];
}
