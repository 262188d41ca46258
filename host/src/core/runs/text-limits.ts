import { LIMITS, RpcError } from '@crewd/protocol';

export interface TextLimit {
  bytes: number;
  /** The limit as an error shows it, such as "1 MiB". */
  size: string;
  ifEmpty: string;
  ifTooLarge: string;
}

/** Refuses text that is empty or too large. Nothing is ever cut to fit. */
export function requireText(text: string, path: string, limit: TextLimit): void {
  const bytes = Buffer.byteLength(text);
  if (text.trim() === '') throw new RpcError('text_empty', `${path} is empty`, limit.ifEmpty, { path });
  if (bytes <= limit.bytes) return;
  const cause = `${path} is ${bytes} bytes, over the limit of ${limit.bytes} (${limit.size})`;
  throw new RpcError('text_too_large', cause, limit.ifTooLarge, { path });
}

/** Checks a prompt or a message to a worker. */
export function requireDeliverable(text: string, path: string): void {
  const ifTooLarge = 'Put the text in a file and name that file in the prompt.';
  requireText(text, path, {
    bytes: LIMITS.promptBytes,
    size: '1 MiB',
    ifEmpty: 'Say what the worker should do.',
    ifTooLarge,
  });
}

/** Checks text that a worker writes through its tools. */
export function requireWorkerText(
  text: string,
  path: string,
  ifTooLarge: string = 'Put the text in a file, and use crew_publish_artifact.',
): void {
  requireText(text, path, { bytes: LIMITS.workerTextBytes, size: '64 KiB', ifEmpty: 'Say what you mean.', ifTooLarge });
}
