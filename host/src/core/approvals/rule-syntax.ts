// The entries of `approvals.allow`. Reading one needs no shell parser, so checking a config stays quick.

/** The source of a pattern for a word in which no shell expands anything. zsh expands a leading `=`. */
export const PLAIN_WORD: string = String.raw`(?!=)(?:[\p{L}\p{N}_@%+=:,./-]|(?<=[\p{L}\p{N}])~|'[^']*'|"[^"$\x60\\!]*")+`;
const RULE = new RegExp(String.raw`^ *(?!\w+\+?=)(${PLAIN_WORD}(?: +${PLAIN_WORD})*)( +\*)? *$`, 'u');

export interface Rule {
  words: string[];
  /** Whether it ends in `*`, which stands for any further arguments. */
  takesMore: boolean;
}

export function parseRule(text: string): Rule | undefined {
  const [, command, star] = RULE.exec(text) ?? [];
  if (command === undefined) return undefined;
  const words = command.match(new RegExp(PLAIN_WORD, 'gu'))!;
  return { words: words.map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2')), takesMore: star !== undefined };
}
