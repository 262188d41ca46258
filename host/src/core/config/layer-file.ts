import { CrewError, LIMITS, messageOf, systemCodeOf } from '@crewd/protocol';
import type { ConfigLayer } from '@crewd/protocol';
import { findProblem } from '@crewd/protocol/validate';
import { parse, printParseErrorCode, visit } from 'jsonc-parser';
import type { ParseError } from 'jsonc-parser';
import { readFileUpTo } from '../../system/bounded-reading.js';
import { decodeText } from '../../system/text.js';
import { parseRule } from '../approvals/rule-syntax.js';
import { findRunaway } from '../journal/user-patterns.js';

function invalid(file: string, cause: string, remedy: string = 'Correct the file.'): CrewError {
  return new CrewError(`${file}: ${cause}`, remedy, { code: 'bad_config' });
}

/**
 * Describes a syntax error by its line. The message of JSON.parse gives no line, and quotes text that may hold secrets.
 */
function describeSyntaxError(text: string): string {
  const errors: ParseError[] = [];
  parse(text, errors, { disallowComments: true });
  const [first] = errors;
  if (!first) return 'is not valid JSON';
  const before = text.slice(0, first.offset);
  const isTrailingComma = /^[}\]]/.test(text.slice(first.offset)) && before.trimEnd().endsWith(',');
  const line = (isTrailingComma ? before.trimEnd() : before).split(/\r\n?|\n/).length;
  const code = printParseErrorCode(first.error);
  if (isTrailingComma) return `line ${line} ends with a comma, which JSON does not allow there`;
  if (code === 'InvalidCommentToken') return `line ${line} has a comment, which JSON does not allow`;
  return `line ${line} is not valid JSON (${code.replace(/(?<=.)[A-Z]/g, ' $&').toLowerCase()})`;
}

/**
 * Refuses repeated keys and deep nesting. JSON.parse keeps only the last of two equal keys, which could drop a
 * redaction rule.
 */
function requirePlainShape(file: string, text: string): void {
  const open: Set<string>[] = [];
  const enter = (): void => {
    if (open.push(new Set()) > LIMITS.jsonDepth) throw invalid(file, `is nested more than ${LIMITS.jsonDepth} deep`);
  };
  const leave = (): void => void open.pop();
  visit(text, {
    onObjectBegin: enter,
    onArrayBegin: enter,
    onObjectEnd: leave,
    onArrayEnd: leave,
    onObjectProperty: (key: string, _offset: number, _length: number, line: number): void => {
      const keys = open.at(-1)!;
      if (keys.has(key)) throw invalid(file, `line ${line + 1} repeats a key of its object`, 'Join the two into one.');
      keys.add(key);
    },
  });
}

function readText(file: string): string {
  try {
    return decodeText(readFileUpTo(file, LIMITS.configBytes));
  } catch (error) {
    if (systemCodeOf(error) === 'ENOENT' || systemCodeOf(error) === 'ENOTDIR') return '';
    throw invalid(file, `cannot be read: ${messageOf(error)}`);
  }
}

/** Refuses a layer that fits the schema but cannot be used: one with a bad redaction pattern, rule or mode. */
export function requireUsable(file: string, layer: ConfigLayer): void {
  layer.security?.patterns?.forEach((pattern, index) => {
    try {
      RegExp(pattern);
    } catch (error) {
      const cause = messageOf(error).split(': ').at(-1)!;
      const remedy = 'Write it as a JavaScript regular expression. Crew does not run with a redaction rule missing.';
      throw invalid(file, `$.security.patterns[${index}] does not compile: ${cause}`, remedy);
    }
  });
  const runaway = findRunaway(layer.security?.patterns ?? []);
  if (runaway !== undefined) {
    throw invalid(
      file,
      `$.security.patterns[${runaway}] cannot finish even a short text: it backtracks too much, or is too large`,
      'Rewrite it so that it can match a text in only one way: `a+`, not `(a+)+`.',
    );
  }
  const badRule = layer.approvals?.allow?.findIndex((rule) => !parseRule(rule)) ?? -1;
  if (badRule !== -1) {
    throw invalid(
      file,
      `$.approvals.allow[${badRule}] is not one plain command`,
      'Write a program and its arguments, such as "npm test", with a last word `*` for any further arguments. ' +
        'Put an argument that has special characters in single quotes, and give each command a rule of its own.',
    );
  }
  for (const [name, { mode }] of Object.entries(layer.adapters ?? {})) {
    if (mode !== 'headless') continue;
    throw invalid(file, `$.adapters.${name}.mode is "headless", which is retired`, 'Set it to "tui", or remove it.');
  }
}

/** Reads one `crew.json`. A missing or empty file is an empty layer. */
export function readLayer(file: string): ConfigLayer {
  const text = readText(file);
  if (text.trim() === '') return {};
  requirePlainShape(file, text);
  let layer: unknown;
  try {
    layer = JSON.parse(text);
  } catch {
    throw invalid(file, describeSyntaxError(text));
  }
  const problem = findProblem('ConfigLayer', layer);
  if (problem) throw invalid(file, problem.message);
  return layer as ConfigLayer;
}
