import { distance } from 'fastest-levenshtein';

/** The largest edit distance for a suggestion. Two swapped letters count as two edits. */
const MAX_EDITS = 2;

/**
 * Finds the known word closest to a mistyped one, if any is close. Only suggest the result: running a guess could
 * cancel a run.
 */
export function nearest(given: string, known: string[]): string | undefined {
  const editsTo = (word: string): number => distance(given.toLowerCase(), word);
  const isNear = (word: string): boolean => editsTo(word) <= Math.min(MAX_EDITS, given.length - 1);
  const bySimilarity = (a: string, b: string): number =>
    editsTo(a) - editsTo(b) || Math.abs(a.length - given.length) - Math.abs(b.length - given.length);
  return (
    known.filter(isNear).toSorted(bySimilarity)[0] ?? known.find((word) => given.length > 3 && word.startsWith(given))
  );
}
