import { LIMITS, RpcError } from '@crewd/protocol';
import type { JSONRPCErrorResponse, JSONRPCID, JSONRPCRequest } from 'json-rpc-2.0';

const SHAPE_REMEDY = 'Send one JSON-RPC 2.0 request a line: {"jsonrpc":"2.0","id":1,"method":"…","params":{}}.';

export function errorResponse(id: JSONRPCID, { code, message, data }: RpcError): JSONRPCErrorResponse {
  return { jsonrpc: '2.0', id, error: { code, message, data } };
}

export function invalidRequest(cause: string, id: JSONRPCID = null): JSONRPCErrorResponse {
  return errorResponse(id, new RpcError('invalid_request', cause, SHAPE_REMEDY));
}

export function parseError(): JSONRPCErrorResponse {
  return errorResponse(null, new RpcError('parse_error', 'the line is not valid JSON', SHAPE_REMEDY));
}

function isContainer(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}

/** Checks the depth level by level, since deep input would overflow a recursive check. */
function isTooDeep(value: object): boolean {
  let level = [value];
  for (let depth = 0; depth < LIMITS.jsonDepth && level.length > 0; depth++) {
    level = level.flatMap((container) => Object.values(container).filter(isContainer));
  }
  return level.length > 0;
}

/**
 * Checks a request's envelope. The JSON-RPC library accepts some that the specification forbids, and throws on others.
 */
export function checkEnvelope(value: unknown): JSONRPCRequest | JSONRPCErrorResponse {
  if (!isContainer(value) || Array.isArray(value)) return invalidRequest('a request must be an object');
  const { jsonrpc, id, method, params } = value as Record<string, unknown>;
  const isName = (text: unknown): text is string => typeof text === 'string' && text.length <= LIMITS.nameChars;
  if (id !== undefined && id !== null && typeof id !== 'number' && !isName(id)) {
    return invalidRequest(`"id" must be a number, null or a string of at most ${LIMITS.nameChars} characters`);
  }
  // JSON.parse has rounded such an id, so the reply would carry another request's id.
  if (typeof id === 'number' && Math.abs(id) > Number.MAX_SAFE_INTEGER) {
    return invalidRequest(`an "id" beyond ${Number.MAX_SAFE_INTEGER} must be sent as a string`);
  }
  if (jsonrpc !== '2.0') return invalidRequest('"jsonrpc" must be "2.0"', id);
  if (!isName(method)) return invalidRequest('"method" must be the name of a method', id);
  if (params !== undefined && params !== null && !isContainer(params)) {
    return invalidRequest('"params" must be an object', id);
  }
  if (isTooDeep(value)) return invalidRequest(`the request is nested more than ${LIMITS.jsonDepth} deep`, id);
  return { jsonrpc, id, method, params: params ?? {} };
}
