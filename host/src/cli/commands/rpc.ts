import { TAKES_CALLER_ENV } from '@crewd/protocol';
import type { MethodName } from '@crewd/protocol';
import { callerEnv, withDaemon } from '../daemon-client.js';
import type { Invocation } from '../invocation.js';
import { printJson } from '../output.js';

export function rpc(invocation: Invocation): Promise<void> {
  const [method, json = '{}'] = invocation.args as [MethodName, string?];
  let params: unknown;
  try {
    params = JSON.parse(json);
  } catch {
    // Reported with the other wrong shapes.
  }
  if (typeof params !== 'object' || params === null || Array.isArray(params)) {
    throw invocation.misuse('the params are not a JSON object');
  }
  const defaults = TAKES_CALLER_ENV.includes(method) ? { callerEnv: callerEnv() } : {};
  return withDaemon(invocation, async (client) => printJson(await client.call(method, { ...defaults, ...params })));
}
