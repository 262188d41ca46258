import { LIMITS, RpcError } from '@crewd/protocol';

/** Refuses text that could not be delivered whole. Nothing is ever cut to fit. */
export function requireDeliverable(text: string, path: string): void {
  const bytes = Buffer.byteLength(text);
  if (text.trim() === '')
    throw new RpcError('invalid_params', `${path} is empty`, 'Say what the worker should do.', { path });
  if (bytes <= LIMITS.promptBytes) return;
  throw new RpcError(
    'invalid_params',
    `${path} is ${bytes} bytes, over the limit of ${LIMITS.promptBytes} (1 MiB)`,
    'Put the text in a file and name that file in the prompt.',
    { path },
  );
}

export function requireWorkerText(
  text: string,
  path: string,
  remedy: string = 'Put the text in a file, and use crew_publish_artifact.',
): void {
  const bytes = Buffer.byteLength(text);
  if (text.trim() === '') throw new RpcError('invalid_params', `${path} is empty`, 'Say what you mean.', { path });
  if (bytes <= LIMITS.workerTextBytes) return;
  const cause = `${path} is ${bytes} bytes, over the limit of ${LIMITS.workerTextBytes} (64 KiB)`;
  throw new RpcError('invalid_params', cause, remedy, { path });
}
