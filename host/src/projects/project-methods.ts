import type { RuntimePaths } from '@crewd/protocol';
import { inject, singleton } from 'tsyringe';
import type { Methods, Router } from '../rpc/router.js';
import { PATHS } from '../system/tokens.js';
import { addProject, removeProject } from './projects.js';
import { readProjects } from './registry.js';

/** Projects belong to the state root, so any repository's daemon serves them all. */
@singleton()
export class ProjectMethods implements Methods {
  constructor(@inject(PATHS) private readonly paths: RuntimePaths) {}

  register(router: Router): void {
    const { stateRoot } = this.paths;
    router.add('project/list', 'read', () => ({ projects: readProjects(stateRoot) }));
    router.add('project/add', 'lead', ({ source, name }) => addProject(stateRoot, source, name));
    router.add('project/remove', 'lead', ({ name }) => removeProject(stateRoot, name));
  }
}
