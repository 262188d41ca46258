const KIB = 1024;
const MIB = 1024 * KIB;

/** Every limit that a client can reach. `docs/limits.md` states them for users. */
export const LIMITS = {
  frameBytes: 4 * MIB,
  /** The size of one page of a list, which leaves its reply well within a frame. */
  pageBytes: 3 * MIB,
  pageItems: 10_000,
  batchRequests: 100,
  requestsInFlight: 1_000,
  jsonDepth: 64,
  promptBytes: MIB,
  /** One journaled text, measured as JSON. Above the prompt limit, so that a prompt is journaled whole. */
  journaledTextBytes: 2.5 * MIB,
  /** Tool arguments and output, and error details: enough to recognise, since the vendor keeps the whole. */
  detailChars: 2_000,
  nameChars: 256,
  configBytes: MIB,
  /** `sun_path` holds 104 bytes on macOS and 108 on Linux, and a longer path is cut without an error. */
  socketPathBytes: 103,
  /** The longest delay that a Node timer holds. */
  timeoutMs: 2 ** 31 - 1,
  pendingMessages: 100,
  /** One text that a worker sends, or one piece of an artifact that it fetches. */
  workerTextBytes: 64 * KIB,
  workerWritesAMinute: 30,
  openQuestions: 100,
  briefBytes: 256 * KIB,
  reportChecks: 100,
  verificationLogChars: 16 * KIB,
  landingsACall: 100,
  queuedRuns: 500,
  planTasks: 2_000,
  planAdapters: 16,
  /** The entries of all of a plan's `after` lists, which its status repeats. */
  planLinks: 20_000,
  planFileBytes: 2 * MIB,
  /** A plan with all of its prompts, measured as JSON. It fits a frame beside the caller's environment. */
  planBytes: 3 * MIB,
  commitMessageChars: 16 * KIB,
  contextBytes: 512 * KIB,
  artifactBytes: 512 * MIB,
  /** One piece of a fetched artifact. It fits a frame after base64 encoding. */
  artifactPieceBytes: 2 * MIB,
  machines: 256,
  /** What one fetch from a machine may transfer, and what the files that it changes may hold. */
  machineWorkBytes: 2048 * MIB,
  machineWorkFiles: 200_000,
  /** All the events that a machine may send for one run. */
  machineRunBytes: 256 * MIB,
} as const;
