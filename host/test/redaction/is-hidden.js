/** The most characters of a secret that may be left in a row. A host's name or a prefix can repeat that many by chance. */
const LEFT_CHARS = 5;

/** Whether no telling piece of the secret is left in the redacted text. */
export function isHidden(redacted, secret, text) {
  const around = text.replace(secret, '\0');
  const pieces = Array.from({ length: Math.max(secret.length - LEFT_CHARS, 1) }, (_, at) =>
    secret.slice(at, at + LEFT_CHARS + 1),
  );
  const left = redacted.replace(/\[REDACTED:\w+\]/g, '\0');
  return pieces.every((piece) => !left.includes(piece) || around.includes(piece));
}
