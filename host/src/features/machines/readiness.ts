import { LINK_VERSION } from '@crewd/protocol';
import { findProblem } from '@crewd/protocol/validate';
import { parse as parseJsonc } from 'jsonc-parser';
import { coerce, gte } from 'semver';
import { oneLine } from '../../core/commands/output.js';
import type { Readiness } from './proxy.js';
import { Route } from './route.js';
import { describeEnding, finishShell } from './shell.js';
// Finds out whether a machine has what a worker needs, and says how to mend what it lacks.

const [LEAST_NODE, LEAST_GIT] = ['20.19.0', '2.38.0'];
const SHOWN_CHARS = 400;

export interface Finding {
  name: string;
  isOk: boolean;
  detail: string;
  remedy?: string;
}

async function ask(route: Route, script: string): Promise<{ text: string; failure: string | undefined }> {
  const ending = await finishShell(await route.open(script));
  return { text: ending.text.trim(), failure: ending.status === 0 ? undefined : describeEnding(ending) };
}

function judgeProgram(name: string, said: string, least: string): Finding {
  const version = coerce(said)?.version;
  if (version && gte(version, least)) return { name, isOk: true, detail: version };
  const remedy = `Install ${name} ${least.replace(/\.0$/, '')} or later there, on the PATH that a login has.`;
  return { name, isOk: false, detail: version ? `${version} is too old` : 'it is not on the PATH', remedy };
}

/** Rejects if the link cannot be made. */
export async function checkPrograms(route: Route): Promise<Finding[]> {
  const { text } = await ask(
    route,
    'echo "node $(node --version 2>/dev/null)"; echo "git $(git --version 2>/dev/null)"',
  );
  const [node = '', git = ''] = text.split('\n');
  return [
    { name: 'link', isOk: true, detail: route.config.url },
    judgeProgram('Node', node, LEAST_NODE),
    judgeProgram('git', git, LEAST_GIT),
  ];
}

function judgeVendors({ vendors }: Readiness): Finding[] {
  const installed = vendors.filter(({ program }) => program !== null);
  if (installed.length > 0)
    return installed.map(({ title: name, version, program, remedy }) =>
      version === null
        ? { name, isOk: false, detail: `${program} does not start`, remedy }
        : { name, isOk: true, detail: version },
    );
  const remedy = [
    'Install one there, and sign in to it:',
    ...vendors.map((each) => `${each.title}: ${each.remedy}`),
  ].join('\n');
  return [{ name: 'vendors', isOk: false, detail: 'none is on the PATH', remedy }];
}

/** The first finding is Crew's own. */
export async function checkCrew(route: Route): Promise<Finding[]> {
  const { name, crewd } = route;
  const lacking = (detail: string): Finding[] => [
    {
      name: 'Crew',
      isOk: false,
      detail: oneLine(detail, SHOWN_CHARS),
      remedy: `\`crewd machine check ${name} --install\` installs this release there.`,
    },
  ];
  const { text, failure } = await ask(route, `${crewd} --version 2>/dev/null || exit 0; ${crewd} proxy --check`);
  if (text === '' && failure === undefined)
    return lacking(`${route.config.crewd ?? 'crewd'} is not there, or does not start`);
  if (failure !== undefined) return lacking(`${text.split('\n')[0]} cannot run workers for this one: ${failure}`);
  const found: unknown = parseJsonc(text.split('\n').at(-1)!);
  if (findProblem('MachineReadiness', found)) return lacking('what it says of itself cannot be read');
  const readiness = found as Readiness;
  const { version, linkVersion, places } = readiness;
  if (linkVersion !== LINK_VERSION)
    return lacking(`${version} has link version ${linkVersion}, and this one has ${LINK_VERSION}`);
  return [{ name: 'Crew', isOk: true, detail: `${version}, with ${places} places` }, ...judgeVendors(readiness)];
}
