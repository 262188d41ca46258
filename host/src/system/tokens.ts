/** Injects the `RuntimePaths` of the repository that the daemon serves. */
export const PATHS = Symbol('RuntimePaths');
