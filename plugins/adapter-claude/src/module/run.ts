// What the module needs to know about its run. The adapter writes a file of this name beside each copy of the module.
export interface Run {
  socket: string;
  isReadOnly: boolean;
  /** How the names of Crew's tools begin, if the worker has them. */
  toolPrefix: string | null;
}

export const run: Run = { socket: '', isReadOnly: false, toolPrefix: null };
