import type { RuntimePaths } from '@crewd/protocol';
import type { Feature, Service } from '../../core/feature.js';
import type { Router } from '../../core/rpc/router.js';
import { inject, PATHS, service } from '../../system/injection.js';
import { addProject, removeProject } from './projects.js';
import { readProjects } from './registry.js';

export { editProjects } from './projects.js';
export { readProjects } from './registry.js';

/** Projects belong to the state root, so any repository's daemon serves them all. */
@service()
class ProjectMethods implements Service {
  constructor(@inject(PATHS) private readonly paths: RuntimePaths) {}

  register(router: Router): void {
    const { stateRoot } = this.paths;
    router.add('project/list', 'read', () => ({ projects: readProjects(stateRoot) }));
    router.add('project/add', 'lead', ({ source, name }) => addProject(stateRoot, source, name));
    router.add('project/remove', 'lead', ({ name }) => removeProject(stateRoot, name));
  }
}

/** Names for repositories. */
export const PROJECTS: Feature = { name: 'projects', services: [ProjectMethods] };
