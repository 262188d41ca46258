import type { ApiFailure, FailureResponse } from '@crewd/protocol/plugin';

function usageLimit(resetsAt: number): FailureResponse {
  const seconds = Math.floor(resetsAt / 1000);
  const headers = {
    'x-codex-primary-used-percent': '100',
    'x-codex-primary-window-minutes': '300',
    'x-codex-primary-reset-at': String(seconds),
  };
  const error = { type: 'usage_limit_reached', message: 'The usage limit has been reached', resets_at: seconds };
  return { status: 429, headers, body: { error } };
}

/** The errors that the Chat and Responses formats share. */
export function openAiFailure(failure: ApiFailure, resetsAt?: number): FailureResponse {
  if (failure === 'quota') {
    if (resetsAt !== undefined) return usageLimit(resetsAt);
    const message = 'You exceeded your current quota, please check your plan and billing details.';
    return { status: 429, body: { error: { type: 'insufficient_quota', code: 'insufficient_quota', message } } };
  }
  const message = 'The scripted model refused this request.';
  return { status: 400, body: { error: { type: 'invalid_request_error', code: null, message } } };
}
