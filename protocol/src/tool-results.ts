import { isUtf8 } from 'node:buffer';
import { messageOf } from './errors.js';
import type { CrewError } from './errors.js';
import type { Result } from './schemas/methods/index.js';

const LONGEST_CHARACTER_BYTES = 4;

/** A tool's result, in the shape that both MCP and omp accept. */
export type ToolResult = { content: { type: 'text'; text: string }[]; isError?: boolean };

/** Runs a call and formats its result or error for a model. The call may append to `notes` while it runs. */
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

/**
 * Converts a piece of an artifact to text where possible, because a model cannot read base64. A piece that ends inside
 * a character is cut before that character.
 */
export function pieceAsText({ contentBase64, ...piece }: Result<'artifact/fetch'>): object {
  const bytes = Buffer.from(contentBase64, 'base64');
  const maxCut = piece.nextOffset === null ? 0 : Math.min(LONGEST_CHARACTER_BYTES, bytes.length) - 1;
  for (let cut = 0; cut <= maxCut && piece.artifact.mediaType !== 'application/octet-stream'; cut++) {
    const text = bytes.subarray(0, bytes.length - cut);
    if (isUtf8(text))
      return { ...piece, nextOffset: piece.nextOffset && piece.nextOffset - cut, content: text.toString() };
  }
  return { ...piece, contentBase64 };
}
