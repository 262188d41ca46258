// Makes one call of a worker method, as the MCP server inside a replayed vendor did.
import { connectIfRunning, SCOPE_TOKEN_VARIABLE } from '@crewd/protocol';
import type { MethodName, RuntimePaths } from '@crewd/protocol';

const [method, params, paths] = JSON.parse(process.argv[2]!) as [MethodName, object, RuntimePaths];
const auth = { role: 'workerMcp' as const, instanceId: 'replay', scopeToken: process.env[SCOPE_TOKEN_VARIABLE] };
const client = await connectIfRunning(paths, { client: { name: 'conformance', version: '1' }, auth });
await client?.call(method, params).finally(() => client.close());
