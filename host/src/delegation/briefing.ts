// What Crew itself tells a worker about its brief. The brief's own text never travels this way.

const HOW = 'Read it with crew_task, then confirm with crew_brief_adopt.';

/** The number comes first, since a receipt is recognised by the start of its message. */
export function briefNotice(revision: number): string {
  return `Revision ${revision} of your task's brief has been issued. ${HOW} Keep the work that still fits it.`;
}

/** A run's first prompt, and after it whatever else its worker should know from the start. */
export function withBriefing(prompt: string, briefRevision: number | undefined, notes: readonly string[]): string {
  const pointer = briefRevision === undefined ? [] : [`Your task has a brief, at revision ${briefRevision}. ${HOW}`];
  return [prompt, ...pointer, ...notes.map((note) => `About your workspace: ${note}`)].join('\n\n');
}
