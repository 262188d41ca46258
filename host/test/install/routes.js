import { join } from 'node:path';

/** The ways to install Crew. CI has time for the global ones; `CREW_TEST_LOCAL_INSTALLS=1` adds the others. */
export function routesIn(scratch) {
  const scopes = process.env.CREW_TEST_LOCAL_INSTALLS === '1' ? ['global', 'local'] : ['global'];
  return scopes.flatMap((scope) => ['tarball', 'git'].map((source) => route(scratch, scope, source)));
}

export function route(scratch, scope, source) {
  const prefix = join(scratch, `${scope}-${source}`);
  const isGlobal = scope === 'global';
  return {
    scope,
    source,
    prefix,
    where: [`--global=${isGlobal}`, '--prefix', prefix],
    root: join(prefix, isGlobal ? 'lib' : '', 'node_modules/crewd'),
    crewd: [join(prefix, isGlobal ? 'bin' : 'node_modules/.bin', 'crewd')],
  };
}
