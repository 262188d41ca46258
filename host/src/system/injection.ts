// The one module that imports tsyringe, which needs Reflect to be patched before it loads.
import 'reflect-metadata';
import { Lifecycle, scoped } from 'tsyringe';

export { container, inject } from 'tsyringe';

export type Constructor<Instance = unknown> = new (...dependencies: never[]) => Instance;

/** Gives a daemon's one instance of a class. */
export type Resolve = <Instance>(token: Constructor<Instance>) => Instance;

/** Marks a class of which each daemon has one instance. Its constructor's parameters are injected. */
export function service<Instance>(): (target: Constructor<Instance>) => void {
  return scoped(Lifecycle.ContainerScoped) as (target: Constructor<Instance>) => void;
}

/** Injects the `RuntimePaths` of the repository that the daemon serves. */
export const PATHS = Symbol('RuntimePaths');
