// Checks a description, which may come straight from a person's config.
import type { AcpDescription } from '@crewd/protocol/plugin';

type Rule = [what: string, holds: (value: unknown) => boolean];

const isText = (value: unknown): boolean => typeof value === 'string' && !value.includes('\0');
const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function isPattern(value: unknown): boolean {
  try {
    return isText(value) && Boolean(new RegExp(value as string));
  } catch {
    return false;
  }
}

const WORD: Rule = ['a text of up to 256 characters', (value) => isText(value) && /^.{1,256}$/.test(value as string)];
const WORDS: Rule = ['a list of texts', (value) => Array.isArray(value) && value.every(isText)];
const VARIABLES: Rule = ['an object of texts', (value) => isObject(value) && Object.values(value).every(isText)];
const FLAG: Rule = ['true or false', (value) => typeof value === 'boolean'];
const PATTERN: Rule = ['a regular expression', isPattern];
const OBJECT: Rule = ['an object', isObject];
const CODE: Rule = ["a package's function", (value) => typeof value === 'function'];

const MODE = { args: WORDS, env: VARIABLES, mode: WORD };
const MODES = { readonly: OBJECT, default: OBJECT, max: OBJECT };
const AGENT: Record<string, Rule> = {
  command: WORD,
  args: WORDS,
  env: VARIABLES,
  modes: OBJECT,
  title: WORD,
  install: WORD,
  versionArgs: WORDS,
  tokens: ['"turn" or "process"', (value) => value === 'turn' || value === 'process'],
  tokensOmitCache: FLAG,
  asksAboutReads: FLAG,
  refusePattern: PATTERN,
  errorPattern: PATTERN,
};
const PACKAGE = {
  variables: WORDS,
  markers: WORDS,
  scripted: OBJECT,
  settingsFiles: CODE,
  checkSetup: CODE,
  modeFor: CODE,
  readCall: CODE,
};

function requireShape(value: object, path: string, rules: Record<string, Rule>, shown: object = rules): void {
  for (const [key, given] of Object.entries(value)) {
    if (!Object.hasOwn(rules, key))
      throw new Error(`${path}${key} is not a known key (known: ${Object.keys(shown).join(', ')})`);
    if (given !== undefined && !rules[key]![1](given)) throw new Error(`${path}${key} must be ${rules[key]![0]}`);
  }
}

export function readDescription(given: unknown): AcpDescription {
  if (!isObject(given)) throw new Error('its description is not an object');
  requireShape(given, '', { ...AGENT, ...PACKAGE }, AGENT);
  const { command, modes = {} } = given as Partial<AcpDescription>;
  if (command === undefined) throw new Error('it has no command');
  requireShape(modes, 'modes.', MODES);
  if (Object.keys(modes).length === 0)
    throw new Error('it describes no mode; "modes": { "default": {} } runs the agent as it is set up');
  for (const [name, mode] of Object.entries(modes)) requireShape(mode, `modes.${name}.`, MODE);
  return given as unknown as AcpDescription;
}
