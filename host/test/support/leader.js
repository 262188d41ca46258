import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { CREWD } from './sandbox.js';

/** Lends `lead` the tools of a new leader, which is gone afterwards. A call gives its text and, on success, its result. */
export async function callAsLeader(box, lead) {
  const client = new Client({ name: 'test', version: '1' });
  const server = { command: CREWD[0], args: [CREWD[1], 'mcp'], env: box.env, cwd: box.repository };
  await client.connect(new StdioClientTransport(server));
  try {
    return await lead(async (name, input) => {
      const { content, isError } = await client.callTool({ name, arguments: input });
      const [{ text }] = content;
      return { text, result: isError ? undefined : JSON.parse(/\{.*\}/.exec(text)[0]) };
    });
  } finally {
    await client.close();
  }
}
