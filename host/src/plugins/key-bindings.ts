const MODIFIER_BITS: Record<string, number> = {
  shift: 1,
  alt: 2,
  opt: 2,
  option: 2,
  meta: 2,
  ctrl: 4,
  control: 4,
  super: 8,
  cmd: 8,
};
const [ALT, CTRL] = [2, 4];
const NAMED_KEYS: Record<string, string> = {
  enter: '\r',
  return: '\r',
  tab: '\t',
  esc: '\x1b',
  escape: '\x1b',
  space: ' ',
};
/** The numbers of F1 to F12 in `CSI n ~`. */
const FUNCTION_KEYS = [11, 12, 13, 14, 15, 17, 18, 19, 20, 21, 23, 24];

function keysForStroke(stroke: string): string | null {
  const names = stroke.split(/[+-](?=.)/);
  const name = names.pop()!;
  if (!names.every((modifier) => Object.hasOwn(MODIFIER_BITS, modifier))) return null;
  const bits = names.reduce((sum, modifier) => sum | MODIFIER_BITS[modifier]!, 0);
  const functionKey = FUNCTION_KEYS[Number(/^f(\d+)$/.exec(name)?.[1]) - 1];
  if (functionKey !== undefined) return `\x1b[${functionKey}${bits === 0 ? '' : `;${bits + 1}`}~`;
  const key = Object.hasOwn(NAMED_KEYS, name) ? NAMED_KEYS[name]! : name;
  if (key.length !== 1) return null;
  if (bits === 0) return key;
  if (bits === ALT) return `\x1b${key}`;
  // The control characters of h, i, j and m are those of Backspace, Tab and Enter.
  if (bits === CTRL && /[a-gk-ln-z]/.test(key)) return String.fromCharCode(key.charCodeAt(0) & 0x1f);
  return `\x1b[${key.charCodeAt(0)};${bits + 1}u`;
}

export function keysFor(binding: string): string | null {
  const strokes = binding.trim().toLowerCase().split(/\s+/).map(keysForStroke);
  return strokes.includes(null) ? null : strokes.join('');
}
