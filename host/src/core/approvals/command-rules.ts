// Matches a shell command against `approvals.allow`. Load this file only when it is needed: the parser is large.
import { parse } from 'unbash';
import type { SyntaxNode, Word } from 'unbash';
import { parseRule, PLAIN_WORD } from './rule-syntax.js';

/** A longer command is asked, which bounds the time spent on parsing. */
const MAX_COMMAND_CHARS = 16 * 1024;
const IS_PLAIN = new RegExp(`^${PLAIN_WORD}$`, 'u');
const BETWEEN_WORDS = /^[ \t]+$/;
const BETWEEN_COMMANDS = /^[ \t]*(?:&&|\|\||[|;\n])[ \t\n]*$/;

/** Gives the words of each simple command under a node, and null for anything else that is there. */
function partsOf(node: SyntaxNode): (Word[] | null)[] {
  if (node.type === 'Script' || node.type === 'AndOr') return node.commands.flatMap(partsOf);
  if (node.type === 'Pipeline' && node.prefixes.length === 0) return node.commands.flatMap(partsOf);
  if (node.type === 'Statement' && !node.background) return partsOf(node.command);
  if (node.type !== 'Command' || !node.name || node.prefix.length > 0) return [null];
  const words = [node.name, ...node.suffix];
  return [words.every((word): word is Word => word.type === 'Word' && IS_PLAIN.test(word.text)) ? words : null];
}

/** Whether only spaces and operators lie outside the words. The parser skips comments, and text that it cannot read. */
function coversAll(command: string, parts: Word[][]): boolean {
  let position = 0;
  for (const words of parts) {
    for (const [index, { pos, end }] of words.entries()) {
      const separator = index > 0 ? BETWEEN_WORDS : position > 0 ? BETWEEN_COMMANDS : /^[ \t\n]*$/;
      if (!separator.test(command.slice(position, pos))) return false;
      position = end;
    }
  }
  return /^[ \t]*;?[ \t\n]*$/.test(command.slice(position));
}

function admits(text: string, words: Word[]): boolean {
  const rule = parseRule(text);
  if (!rule || (words.length > rule.words.length && !rule.takesMore)) return false;
  return rule.words.every((word, index) => word === words[index]?.value);
}

/** Gives the rules that together admit every part of a command, or undefined if it must be asked. */
export function rulesAdmitting(rules: readonly string[], command: string): string[] | undefined {
  if (command.length > MAX_COMMAND_CHARS || /[^\P{Cc}\t\n]/u.test(command)) return undefined;
  const script = parse(command);
  const parts = partsOf(script);
  if (script.errors?.length || parts.length === 0) return undefined;
  if (!parts.every((words) => words !== null) || !coversAll(command, parts)) return undefined;
  const used = parts.map((words) => rules.find((rule) => admits(rule, words)));
  return used.every((rule) => rule !== undefined) ? [...new Set(used)] : undefined;
}
