// As much of GitHub's API as `gh pr create` and `gh pr view` use, on loopback.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';

/** Serves one repository, acme/shop, and points the sandbox's `gh` at it. */
export async function serveGitHub(box) {
  const pulls = [];
  const repository = {
    id: 'R',
    name: 'shop',
    owner: { login: 'acme' },
    viewerPermission: 'WRITE',
    defaultBranchRef: { name: 'trunk' },
  };
  const answer = ({ query, variables }) => {
    if (query.includes('createPullRequest')) {
      const number = pulls.length + 1;
      pulls.push({
        ...variables.input,
        id: `P${number}`,
        number,
        state: 'OPEN',
        url: `http://github.localhost/acme/shop/pull/${number}`,
      });
      return { createPullRequest: { pullRequest: pulls.at(-1) } };
    }
    if (query.includes('pullRequests('))
      return { repository: { pullRequests: { nodes: pulls.filter(({ state }) => state === 'OPEN') } } };
    if (query.includes('pullRequest(')) return { repository: { pullRequest: pulls[variables.pr_number - 1] } };
    if (query.includes('RepositoryNetwork'))
      return { viewer: { login: 'acme' }, repo_000: repository, repo_001: repository };
    return { repository };
  };
  const server = createServer((request, response) => {
    if (!request.headers.authorization?.includes('dummy')) return void response.writeHead(401).end();
    void json(request).then((body) =>
      response.setHeader('content-type', 'application/json').end(JSON.stringify({ data: answer(body) })),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  // gh speaks plain HTTP to this one host name, and the proxy setting brings that here.
  Object.assign(box.env, {
    GH_HOST: 'github.localhost',
    GH_TOKEN: 'dummy',
    GH_ENTERPRISE_TOKEN: 'dummy',
    GH_CONFIG_DIR: join(box.home, 'gh'),
    NO_PROXY: '127.0.0.1',
    HTTP_PROXY: `http://127.0.0.1:${server.address().port}`,
  });
  return { pulls, close: () => server.close().closeAllConnections() };
}
