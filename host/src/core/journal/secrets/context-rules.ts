// The rules for secrets that only their surroundings give away.
import { anyOf, atLeast, BASE64, isUnmasked, opening, QUOTE, rule } from './rule.js';
import type { Rule } from './rule.js';
import { couldBePassword, isPlaceholder, looksChosen, looksGenerated, looksRandom, readsAsName } from './values.js';

/** One character of a URL's password, which never runs on into the next URL. */
const URL_PASSWORD = String.raw`(?:[^\s"'<>\\|:${'`'}]|:(?!//))`;
const HOST_END = String.raw`(?![^\s/?#"'<>\\${'`'},;|&)\]])`;

/** Tells a password from a port, a tag or a path that happens to lie between a colon and an at sign. */
function isUrlPassword(secret: string, { user = '' }: Record<string, string | undefined>): boolean {
  if (secret === user || secret.length < 4 || /^(?:port|\$\w+)[/?#]/i.test(secret)) return false;
  if (user.includes('@') && user.startsWith('git@')) return false;
  return /[/?#]/.test(secret) ? !secret.startsWith('/') && looksChosen(secret) : !isPlaceholder(secret);
}

function isBasicAuth(secret: string): boolean {
  const [, password] =
    /^[ -9;-~]*:([ -~]*)$/.exec(Buffer.from(secret.slice(0, 512), 'base64').toString('latin1')) ?? [];
  return password !== undefined && secret.length % 4 !== 1;
}

const PASSWORD_NAME = 'pass(?:word|wd|phrase)|pwd|(?<![a-z])(?:pass|pw)|secret';
const KEY_NAME =
  'token|key(?:_base)?|auth(?:orization)?|credentials?|(?<![a-z])(?:pat|sig|signature|salt|session(?:_?id)?|sid)';
/** A key that is no secret. */
const PUBLIC_NAME =
  /(?:public|pub|publishable|cache|idempotency|partition|sort|primary|foreign|page|next)[_-]?(?:key|token)$/i;
/** Before a bare `key`, one of these says that it is a credential, and not the key of a map. */
const CREDENTIAL_KEY =
  /(?:api|access|secret|private|account|auth|signing|encryption|master|license|app|client|service|subscription)[_-]?key/i;

/** Whether an unquoted value is code: a call, a member, or a name that more code follows. */
function isExpression(value: string, next: string): boolean {
  const [name] = /^[a-z_$][\w$]*/i.exec(value) ?? [];
  if (name === undefined) return false;
  const rest = value.slice(name.length);
  if (/^(?:(?:\??\.|->?|::)[\w$#]*)*\(/.test(rest)) return true;
  const isName = readsAsName(name) || !looksRandom(name);
  return (
    isName && (/^(?:\??\.|::)[a-z_$#]/i.test(rest) || (/^[)!?]*$/.test(rest) && /[,;}[]|\)$/.test(`${next}${rest}`)))
  );
}

/**
 * Judges the value in `name=value`, `name: value` and the like. In a variable, a flag or a connection string, a password
 * may be anything but an ordinary word. In code, it must be unlike a name. A key must look random anywhere.
 */
function isAssignedSecret(secret: string, groups: Record<string, string | undefined>): boolean {
  const { lead = '', password, kind = '', closing, gap = '', quote, after = '' } = groups;
  const name = lead + kind;
  const isVariable = /^=|^:\s/.test(gap) && /^[A-Z][A-Z\d_]*$/.test(name) && name !== 'PWD' && name !== 'OLDPWD';
  if (PUBLIC_NAME.test(name) || (/^(?:old)?pwd$/i.test(name) && secret.startsWith('/'))) return false;
  // In a shell, `NAME= word` sets nothing and runs the word.
  if (/^=\s/.test(gap) && !quote) return false;
  if (/^[,;)?]/.test(secret) || (gap === ':' && !quote && !closing && !looksGenerated(secret))) return false;
  if (!quote && !(isVariable && gap === '=') && isExpression(secret, gap === '=' ? '' : after)) return false;
  if (password === undefined) {
    if (/key$/i.test(kind) && !isVariable && !CREDENTIAL_KEY.test(name)) return false;
    if (isVariable && !/(?<!API_|SECRET_|ACCESS_)KEY$/.test(name) && secret.length >= 12 && looksChosen(secret))
      return true;
    return secret.length >= 16 && couldBePassword(secret) && looksRandom(secret) && !readsAsName(secret);
  }
  // A test runner's `PASS:` names a test, and a `secret` in code or YAML is more often one's name than its value.
  if (/^pass$/i.test(name) && gap !== '=') return looksGenerated(secret, 8);
  if (isVariable) return couldBePassword(secret);
  if (/secret/i.test(kind) && !quote && gap !== '=')
    return looksChosen(secret) && (looksRandom(secret) || /^[a-z\d]+$|[!@#%^&*]/i.test(secret));
  const isSetting = gap === '=' && !lead.includes('.') && !/_pass|_secret/i.test(secret);
  return isSetting ? couldBePassword(secret) : looksChosen(secret);
}

/** What an unquoted value may hold. It ends at anything with which a shell, a query or a connection string goes on. */
const BARE_VALUE = String.raw`(?:[^\s"'${'`'}\\;,|<>&{}[\]]|&(?![&\s]|[\w.%[\]-]{1,64}=|amp;|$)){1,2048}(?<!\))`;
const ASSIGNMENT =
  String.raw`(?<kind>(?<password>${PASSWORD_NAME})|${KEY_NAME})(?<=(?<lead>[\w.-]{0,48})\k<kind>)(?<closing>${QUOTE}\]?)?` +
  String.raw`(?<gap>[ \t]{0,16}(?::=|=>|=(?!=)|:(?!:))[ \t]{0,16})(?:(?<quote>${QUOTE})(?:(?:token|apikey) )?|(?:(?:token|apikey) )?)` +
  String.raw`(?<secret>(?<=["'](?:token |apikey )?)[^\s"'\\]{1,2048}(?=${QUOTE})|${BARE_VALUE})(?=(?<after>[^]?))`;

/** What comes just before a password: a flag, a line of .netrc, SQL, XML, or a client's short flag. */
const PASSWORD_LEADS = [
  String.raw` --?[\w-]{0,24}(?:password|passwd|pass|secret|token|api-key) (?!pass:)`,
  String.raw` -pass(?:in|out) pass:`,
  String.raw`\blogin \S{1,64}\s{1,8}password `,
  String.raw`(?:identified by|password) (?=${QUOTE})`,
  String.raw`<(?:password|secret|token|apikey)>(?=[^<\s]{1,256}</)`,
  String.raw`\brequirepass `,
  String.raw`\b(?:mysql|mariadb)\w{0,8} [^\n;|&]{0,128}?(?<= )-p`,
  String.raw`\b(?:sshpass|docker login|redis-cli|sqlcmd|mongo\w{0,8}) [^\n;|&]{0,128}?(?<= )-[pa] `,
  String.raw` (?:-u|--user) (?:${QUOTE})?[\w.@-]{1,64}:(?!//)`,
];

/** A word that announces a secret in prose, a table or a call. */
const CUE = String.raw`(?<cue>(?<password>pass(?:word|phrase)|\blog ?in\b)|secret|token|(?:api|unseal|private|license)[ _-]?key|authorization)(?![a-z])`;
/** Words that may stand between a cue and its secret. */
const FILLERS = anyOf(
  String.raw`is was now to reset set changed generated for the none with value body str string type securestring token default \d`,
);
/** What a value after a cue may hold: nothing with which a sentence, a call or a path goes on. */
const CUED_CHARACTER = String.raw`[\w!#$%+/?@^~-]`;
const CUED_VALUE = String.raw`[A-Za-z\d]${CUED_CHARACTER}{7,255}={0,2}(?!${CUED_CHARACTER}|[.:]\w|[([{=])`;

/** Judges a value that only a word before it marks. That says less than an assignment does, so the value must say more. */
function isCuedSecret(secret: string, { cue = '', password, gap = '' }: Record<string, string | undefined>): boolean {
  if (!couldBePassword(secret) || readsAsName(secret)) return false;
  // A hash or an id at the start of a line, or after a mere space, is more often a commit's than a secret.
  if (/^[\da-f]{32,}$/.test(secret)) return !gap.includes('\n') && (/["':=]/.test(gap) || /^[A-Z_]+$/.test(cue));
  if (looksGenerated(secret)) return !secret.includes('/') || /^[A-Za-z\d+/]{40,}=*$/.test(secret);
  const isComplex = [/[A-Z]/, /[a-z]/, /\d/, /[!@#%^]/].every((kind) => kind.test(secret));
  return password !== undefined && (isComplex || (/["':=]|^ $/.test(gap) && looksGenerated(secret, 8)));
}

export const CONTEXT_RULES: Rule[] = [
  rule(
    'aws_secret_key',
    String.raw`secret[_ ]?access[_ ]?key[\\"'\s]{0,4}[=: ][\\"'\s]{0,4}(?<secret>[${BASE64}]{40})(?![${BASE64}])`,
    isUnmasked,
    'i',
  ),
  rule(
    'bearer_token',
    String.raw`${opening('bearer')}[ \t]{1,4}(?<secret>(?:\d{1,9}\|(?=\w{40}))?${atLeast(8, String.raw`\w.~+/-`)}(?<!\.)=*)`,
    looksChosen,
    'i',
  ),
  rule('basic_auth', String.raw`${opening('Basic|basic|BASIC')} (?<secret>${atLeast(8, BASE64)}={0,2})`, isBasicAuth),
  rule('basic_auth', String.raw`(?:"auth|_auth)\\?"? ?[:=] ?\\?"?(?<secret>${atLeast(8, BASE64)}={0,2})`, isBasicAuth),
  // The password ends at the first at sign before a host with a dot or a port, or else at the last one.
  rule(
    'url_password',
    String.raw`://(?<user>[^\s/:?#"'<>\\]{0,128}):(?!\d{1,5}[/?#;&|)])(?<secret>${URL_PASSWORD}{1,256}?(?=@(?:[\w-]{1,64}\.[\w.-]{1,192}(?::\d{1,5})?|[\w-]{1,64}:\d{1,5})${HOST_END})|${URL_PASSWORD}{1,256}(?=@(?!sha256:)[\w[$<{]))`,
    isUrlPassword,
  ),
  rule('url_password', String.raw`://(?<secret>[\w-]{20,256})(?=(?::x-oauth-basic|:)?@\w)`, looksRandom),
  rule('assigned_secret', ASSIGNMENT, isAssignedSecret, 'i'),
  // A pass phrase has spaces, so it is taken only in quotes, and under a name that can mean nothing else.
  rule(
    'password',
    String.raw`(?:[A-Z]_PASS(?:WORD)?=|[Pp]assphrase ?[=:] ?)${QUOTE}(?<secret>[a-z\d]{1,16}(?: [a-z\d]{1,16}){3,9})(?=${QUOTE})`,
    (secret) => !isPlaceholder(secret.replace(/[ \d]+/g, '-')),
  ),
  rule(
    'password',
    String.raw`(?:${PASSWORD_LEADS.join('|')})(?:${QUOTE})?(?<secret>(?<=["'])[^\s"'\\]{1,256}|${BARE_VALUE})`,
    looksChosen,
    'i',
  ),
  // A variable's value may also hold what would end one in code: commas and brackets, or in quotes, spaces.
  rule(
    'assigned_secret',
    String.raw`(?:PASSWORD|_PASS|SECRET)=(?:${QUOTE}(?=[^"'\n]{1,128}["']))?(?<secret>(?<=["'])[^"'\n\\]{1,128}|(?<==)(?:[^\s"'${'`'}\\;,|<>&()]|,(?![\s"']|[\w.-]{1,64}=)){1,256}(?<![,}\]]))`,
    (secret) => looksChosen(secret) && (!secret.includes(' ') || /[!@#%^&*]|[a-z]\d/i.test(secret)),
  ),
  // Passwords that only their place in a format gives away: a Go driver's address, Oracle's login, .pgpass and chpasswd.
  rule(
    'password',
    String.raw`:(?<=\w:)(?<secret>[^\s"'@:]{6,128})(?=@(?:tcp|unix)\(|' ?\| ?(?:sudo )?chpasswd)`,
    couldBePassword,
  ),
  rule('password', String.raw`sqlplus [\w -]{1,64}/(?<secret>[^\s@]{6,128})(?=@)`, couldBePassword),
  rule(
    'password',
    String.raw`:(?:5432|\*):[\w*-]{1,64}:[\w*.-]{1,64}:(?<secret>[^\s:\\]{6,128})(?![^\s\\])`,
    looksChosen,
  ),
  rule(
    'secret',
    String.raw`${CUE}(?<gap>(?:[^\w\n);}]|\n(?!\n)|\b(?:${FILLERS})\b|(?<![\w.@])[\w.-]{1,32}@[\w.-]{1,64}\b(?=["',: ]| /)){1,24}?)(?<![^\s"'${'`'}*=>])(?<secret>${CUED_VALUE})`,
    isCuedSecret,
    'i',
  ),
];
