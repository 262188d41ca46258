import type { ApiFailure } from '@crewd/protocol/plugin';

/** The error bodies that the Chat and Responses formats share. */
export function openAiFailure(failure: ApiFailure): { status: number; body: unknown } {
  if (failure === 'quota') {
    const message = 'You exceeded your current quota, please check your plan and billing details.';
    return { status: 429, body: { error: { type: 'insufficient_quota', code: 'insufficient_quota', message } } };
  }
  const message = 'The scripted model refused this request.';
  return { status: 400, body: { error: { type: 'invalid_request_error', code: null, message } } };
}
