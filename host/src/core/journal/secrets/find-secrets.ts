import { CONTEXT_RULES } from './context-rules.js';
import { findPrivateKeys } from './private-keys.js';
import { BASE64, matchAt, rule } from './rule.js';
import type { Rule, Span } from './rule.js';
import { TOKEN_RULES } from './token-rules.js';

/** The longest refused value that is searched again. A bound keeps the time linear. */
const RESCANNED_CHARS = 48;

function holdsEncodedSecret(secret: string): boolean {
  const decoded = Buffer.from(secret.slice(0, 512), 'base64').toString('latin1');
  return /^[\s -~]*$/.test(decoded) && findSecrets(decoded).length > 0;
}

const RULES: Rule[] = [
  ...TOKEN_RULES,
  ...CONTEXT_RULES,
  // Kubernetes and others keep whole secrets in base64.
  rule('encoded_secret', String.raw`: (?<secret>[${BASE64}]{24}[${BASE64}]*={0,2})(?![^\s\\])`, holdsEncodedSecret),
];

/** Finds the secrets that their shape or their surroundings give away. Of two that start together, the better name is first. */
export function findSecrets(text: string): Span[] {
  const spans = text.includes('PRIVATE KEY') ? findPrivateKeys(text) : [];
  for (const { name, pattern, accepts } of RULES) {
    // The position is kept here, since a rule that decodes a value uses the same patterns on that.
    for (let end = 0, match; (match = matchAt(pattern, text, end));) {
      const { groups = {} } = match;
      const secret = groups.secret ?? match[0];
      end = pattern.lastIndex;
      if (accepts(secret, groups)) spans.push({ start: end - secret.length, end, name });
      // A refused value may hold the name of the real one, as in `secret = env.JWT_SECRET || '…'`.
      else if (groups.secret !== undefined && secret.length <= RESCANNED_CHARS) end -= secret.length;
    }
  }
  return spans;
}
