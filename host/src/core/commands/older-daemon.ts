import { RpcError } from '@crewd/protocol';

/** Gives a call's result, or undefined if the daemon is of an earlier release and lacks the method. */
export function ifSupported<Value>(call: Promise<Value>): Promise<Value | undefined> {
  return call.catch((error: unknown) => {
    if (error instanceof RpcError && error.data.reason === 'method_not_found') return undefined;
    throw error;
  });
}
