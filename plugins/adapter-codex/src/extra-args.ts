/** One of the user's `extraArgs`, with its value. */
export interface Option {
  /** The long flag, or the argument itself if it is not known here. */
  flag: string;
  /** As the user gave it. */
  words: string[];
  value?: string;
  /** The config key that it sets, and the value as TOML. */
  override?: { key: string; toml: string };
}

const LONG_FLAGS: Record<string, string> = {
  '-c': '--config',
  '-m': '--model',
  '-p': '--profile',
  '-s': '--sandbox',
  '-a': '--ask-for-approval',
  '-C': '--cd',
};
const TAKES_VALUE = new Set([...Object.values(LONG_FLAGS), '--enable', '--disable']);

function overrideOf(flag: string, value: string): Option['override'] {
  if (flag === '--enable' || flag === '--disable') return { key: `features.${value}`, toml: `${flag === '--enable'}` };
  const [key = '', ...rest] = value.split('=');
  return flag === '--config' ? { key: key.trim(), toml: rest.join('=').trim() } : undefined;
}

export function parseExtraArgs(extraArgs: string[]): Option[] {
  const rest = [...extraArgs];
  const options: Option[] = [];
  for (let word = rest.shift(); word !== undefined; word = rest.shift()) {
    const [, name = word, attached] = /^(--[^=]+|-[^-])=?(.+)?$/s.exec(word) ?? [];
    const flag = LONG_FLAGS[name] ?? name;
    const following = attached === undefined && TAKES_VALUE.has(flag) ? rest.splice(0, 1) : [];
    const value = attached ?? following[0];
    options.push({ flag, words: [word, ...following], value, override: overrideOf(flag, value ?? '') });
  }
  return options;
}

/** Names an option in a message, without a value, which could be a secret. */
export function nameOf({ flag, override }: Option): string {
  return `${flag === '--config' ? `-c ${override!.key}` : flag} in adapters.codex.extraArgs`;
}
