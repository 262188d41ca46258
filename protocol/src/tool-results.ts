import { isUtf8 } from 'node:buffer';
import { messageOf } from './errors.js';
import type { CrewError } from './errors.js';
import type { Result } from './schemas/methods/index.js';

const LONGEST_CHARACTER_BYTES = 4;

/** In the shape that both MCP and omp take. */
export type ToolResult = { content: { type: 'text'; text: string }[]; isError?: boolean };

/** What a model is told of a method's outcome. `notes` may be added to while the call runs. */
export async function toolResult(
  method: string,
  call: () => Promise<unknown>,
  notes: string[] = [],
): Promise<ToolResult> {
  try {
    const json = JSON.stringify(await call());
    return { content: [{ type: 'text', text: [`${method}: ${json}`, ...notes].join('\n') }] };
  } catch (error) {
    const { remedy = '' } = error as Partial<CrewError>;
    return {
      content: [
        { type: 'text', text: [`${method} failed: ${messageOf(error)}`, remedy, ...notes].filter(Boolean).join('\n') },
      ],
      isError: true,
    };
  }
}

/** A model cannot read base64. A piece that ends inside a character stops before it. */
export function pieceAsText({ contentBase64, ...piece }: Result<'artifact/fetch'>): object {
  const bytes = Buffer.from(contentBase64, 'base64');
  const mostCut = piece.nextOffset === null ? 0 : Math.min(LONGEST_CHARACTER_BYTES, bytes.length) - 1;
  for (let cut = 0; cut <= mostCut && piece.artifact.mediaType !== 'application/octet-stream'; cut++) {
    const text = bytes.subarray(0, bytes.length - cut);
    if (isUtf8(text))
      return { ...piece, nextOffset: piece.nextOffset && piece.nextOffset - cut, content: text.toString() };
  }
  return { ...piece, contentBase64 };
}
