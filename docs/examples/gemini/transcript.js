// @ts-check
// Where Gemini CLI keeps its chat transcript, and what each line says when read alone.
/** @import { LaunchRequest, Observation, TurnOutcome } from 'crewd/plugin' */
import { join, resolve } from 'node:path';

/**
 * A message is written again, under the same id and timestamp, whenever it changes.
 *
 * @typedef {object} Message
 * @property {string} id
 * @property {string} timestamp
 * @property {'user' | 'gemini' | 'info' | 'warning' | 'error'} type
 * @property {string | Part[]} content A model's reply is a string. One that the CLI made up is parts.
 * @property {Part[]} [displayContent] What was typed, if an `@file` changed it.
 * @property {ToolCall[]} [toolCalls]
 * @property {{ input: number, cached: number, output: number, thoughts: number } | null} [tokens]
 *
 * @typedef {{ text?: string, functionResponse?: object }} Part
 * @typedef {{ id: string, name: string, args?: object, status: string, resultDisplay?: unknown }} ToolCall
 * @typedef {{ sessionId?: string, lastUpdated?: string }} Metadata The first line, or a later `$set`.
 * @typedef {Partial<Message> & Metadata & { $set?: Metadata, $patch?: object, $rewindTo?: string }} Line
 */

/** How the messages start that the CLI writes in its user's name. They open no turn. */
const INJECTED = [
  '<session_context>',
  '<hook_context>',
  '[System: You successfully executed a tool',
  'I ran the following shell command:',
  'User has manually exited Plan Mode',
  "Here is the user's editor context",
  "Here is a summary of changes in the user's editor context",
];

/**
 * The notices after which it stops working. Others, such as an MCP server's error, can come in the middle of a turn.
 *
 * @type {[type: Message['type'], pattern: RegExp, outcome: TurnOutcome][]}
 */
const ENDINGS = [
  ['error', /^\[API Error: .*(quota|RESOURCE_EXHAUSTED|spending cap)/is, 'quota'],
  ['error', /^(\[API Error: |The model (returned|response)|Model (response|stream)|Invalid stream)/, 'apiError'],
  ['info', /^(Request cancelled\.|Agent execution stopped:|A potential loop was detected)/, 'interrupted'],
  ['info', /^(The session has reached the maximum|Sending this message .* might exceed)/, 'apiError'],
];

/**
 * The name holds a slug of the workspace and the minute of the first start, so only a pattern can be known ahead.
 *
 * @param {LaunchRequest} request
 * @param {string} sessionId
 * @returns {{ path: string, matching: string }}
 */
export function locate({ env, workspace }, sessionId) {
  return {
    path: join(resolve(workspace, env.GEMINI_CLI_HOME || env.HOME), '.gemini', 'tmp'),
    matching: `*/chats/session-*-${sessionId.slice(0, 8)}.jsonl`,
  };
}

/**
 * @param {Line} line
 * @returns {line is Line & Message}
 */
export function isMessage(line) {
  const { id, timestamp, type, content } = line;
  const hasContent = typeof content === 'string' || Array.isArray(content);
  return hasContent && [id, timestamp, type].every((field) => typeof field === 'string');
}

/**
 * @param {Message} message A `user` message.
 * @returns {string | null} What was typed, or null if this is a tool's result or the CLI's own words.
 */
export function promptOf({ content, displayContent }) {
  const parts = displayContent ?? (typeof content === 'string' ? [{ text: content }] : content);
  if (parts.some((part) => part.functionResponse)) return null;
  // A hook's context can be one more part of a real prompt.
  const typed = parts.flatMap(({ text }) => (text && !INJECTED.some((start) => text.startsWith(start)) ? text : []));
  return typed.length > 0 ? typed.join('') : null;
}

/**
 * @param {Message} message
 * @returns {Observation | null} The end of a turn, if this notice is one.
 */
export function endingOf({ type, content }) {
  if (typeof content !== 'string') return null;
  const ending = ENDINGS.find(([kind, pattern]) => kind === type && pattern.test(content));
  return ending ? { type: 'turnEnded', outcome: ending[2], detail: content } : null;
}

/**
 * @param {Message} message A `gemini` message.
 * @returns {Observation[]}
 */
export function usageOf({ id, tokens }) {
  if (!tokens) return [];
  // Thinking is billed as output, but counted apart from it.
  const outputTokens = tokens.output + tokens.thoughts;
  const usage = { inputTokens: tokens.input, cachedInputTokens: tokens.cached, outputTokens };
  return [{ type: 'usage', key: id, usage }];
}
