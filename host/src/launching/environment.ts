/** What any program needs to find its files, speak the user's language and reach the network. */
const BASE_VARIABLES = `
  HOME PATH USER LOGNAME SHELL TZ TMPDIR XDG_* SSH_AUTH_SOCK
  LANG LANGUAGE LC_* COLORTERM NO_COLOR DO_NOT_TRACK
  HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
  SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS CURL_CA_BUNDLE REQUESTS_CA_BUNDLE GIT_SSL_CAINFO`
  .trim()
  .split(/\s+/);

/**
 * Variables that tell a program it runs inside some agent or multiplexer. A worker that inherited them would refuse to
 * start, or drive its caller's panes. They are listed here as well as by adapters because they can come from a program
 * that has no plugin installed.
 */
const FOREIGN_MARKERS = ['CLAUDECODE', 'HERDR_*', 'TMUX*', 'STY', 'ZELLIJ*', 'CREW_WORKER_*'];

/** The worker talks to the keeper's emulator, whatever terminal the caller has. */
const TERMINAL = { TERM: 'xterm-256color' };

function matchesAny(name: string, patterns: readonly string[]): boolean {
  return patterns.some((pattern) => (pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern));
}

export function workerEnvironment(
  callerEnv: Record<string, string>,
  allowed: readonly string[],
  markers: readonly string[],
): Record<string, string> {
  const inherited = Object.entries(callerEnv).filter(
    ([name]) =>
      matchesAny(name, [...BASE_VARIABLES, ...allowed]) && !matchesAny(name, [...FOREIGN_MARKERS, ...markers]),
  );
  return { ...Object.fromEntries(inherited), ...TERMINAL };
}
