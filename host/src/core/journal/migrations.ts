/**
 * Entry N takes the format from version N to N + 1. A released entry never changes: append another.
 *
 * `events` is the record. The tables after it are derived from it, each row holding its protocol shape as JSON beside
 * the columns that it is looked up by. `launches`, `panes` and `usage_items` are the daemon's own
 * bookkeeping.
 */
export const MIGRATIONS: readonly string[] = [
  `
  CREATE TABLE events (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    timestamp TEXT NOT NULL,
    task_id TEXT,
    worker_id TEXT,
    run_id TEXT,
    parent_worker_id TEXT,
    source TEXT NOT NULL,
    type TEXT NOT NULL,
    payload TEXT NOT NULL
  );
  CREATE INDEX events_by_run ON events (run_id) WHERE run_id IS NOT NULL;
  CREATE INDEX events_of_retention ON events (sequence) WHERE type = 'retentionEvent';

  CREATE TABLE tasks (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
  CREATE TABLE workers (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
  CREATE TABLE profiles (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    fingerprint TEXT AS (record ->> 'fingerprint') STORED UNIQUE
  );
  CREATE TABLE runs (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    task_id TEXT AS (record ->> 'taskId') STORED,
    ended INTEGER AS (record ->> 'completedAt' IS NOT NULL) STORED
  );
  CREATE INDEX runs_by_task ON runs (task_id);
  CREATE INDEX runs_by_ended ON runs (ended);
  CREATE TABLE turns (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
  CREATE TABLE messages (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    sender TEXT AS (record ->> 'sender') STORED,
    direction TEXT AS (record ->> 'direction') STORED,
    pending INTEGER AS (direction = 'toWorker' AND record ->> 'deliveryState' IN ('recorded', 'sent')) STORED,
    in_doubt INTEGER AS (record ->> 'deliveryState' = 'unknown' AND record ->> 'dismissedAt' IS NULL) STORED
  );
  CREATE INDEX messages_in_doubt ON messages (in_doubt);
  CREATE INDEX messages_by_run ON messages (run_id);
  CREATE INDEX messages_pending ON messages (run_id, pending);
  CREATE TABLE approvals (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    pending INTEGER AS (record ->> 'decidedAt' IS NULL) STORED
  );
  CREATE INDEX approvals_by_run ON approvals (run_id, pending);
  CREATE INDEX approvals_pending ON approvals (pending);
  CREATE TABLE questions (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    of_peer INTEGER AS (record ->> 'recipientWorkerId' IS NOT NULL) STORED,
    key TEXT AS (record ->> 'key') STORED,
    turn INTEGER AS (record ->> 'turn') STORED,
    pending INTEGER AS (record ->> 'state' = 'open') STORED
  );
  CREATE INDEX questions_by_run ON questions (run_id, pending);
  CREATE INDEX questions_pending ON questions (pending, of_peer);
  CREATE TABLE child_requests (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'parentRunId') STORED,
    turn INTEGER AS (record ->> 'turn') STORED,
    decision TEXT AS (record ->> 'decision') STORED,
    pending INTEGER AS (record ->> 'decidedAt' IS NULL) STORED
  );
  CREATE INDEX child_requests_by_run ON child_requests (run_id, pending);
  CREATE TABLE violations (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    pending INTEGER AS (record ->> 'decidedAt' IS NULL) STORED
  );
  CREATE INDEX violations_by_run ON violations (run_id, pending);
  CREATE TABLE leases (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    state TEXT AS (record ->> 'state') STORED
  );
  CREATE INDEX leases_by_state ON leases (state);
  CREATE TABLE artifacts (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    sha256 TEXT AS (record ->> 'sha256') STORED,
    kind TEXT AS (record ->> 'kind') STORED,
    task_id TEXT AS (record ->> 'taskId') STORED
  );
  CREATE INDEX artifacts_by_task ON artifacts (task_id);
  CREATE TABLE briefs (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
  CREATE TABLE notes (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    task_id TEXT AS (record ->> 'taskId') STORED
  );
  CREATE INDEX notes_by_task ON notes (task_id);
  CREATE TABLE reports (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    task_id TEXT AS (record ->> 'taskId') STORED,
    place TEXT AS (coalesce(record ->> 'leaseId', run_id)) STORED,
    pending INTEGER AS (record ->> 'settledBy' IS NULL) STORED
  );
  CREATE INDEX reports_by_place ON reports (place);
  CREATE INDEX reports_pending ON reports (pending);
  CREATE TABLE verifications (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    place TEXT AS (coalesce(record ->> 'leaseId', run_id)) STORED,
    tree TEXT AS (record ->> 'tree') STORED,
    state TEXT AS (record ->> 'state') STORED
  );
  CREATE INDEX verifications_by_place ON verifications (place);
  CREATE INDEX verifications_by_state ON verifications (state);
  CREATE TABLE catch_ups (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);

  CREATE TABLE launches (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    live INTEGER AS (record ->> 'live') STORED
  );
  CREATE INDEX launches_live ON launches (live);
  CREATE TABLE panes (position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL);
  CREATE TABLE usage_items (
    run_id TEXT NOT NULL, key TEXT NOT NULL, usage TEXT NOT NULL, PRIMARY KEY (run_id, key)
  ) WITHOUT ROWID;
  `,
  `
  CREATE TABLE landings (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    lease_id TEXT AS (record ->> 'leaseId') STORED,
    ended INTEGER AS (record ->> 'endedAt' IS NOT NULL) STORED,
    pending INTEGER AS (
      ended AND record ->> 'state' IN ('conflict', 'blocked', 'failed') AND record ->> 'isSettled' IS NULL
    ) STORED
  );
  CREATE INDEX landings_by_run ON landings (run_id);
  CREATE INDEX landings_by_lease ON landings (lease_id);
  CREATE INDEX landings_by_ended ON landings (ended);
  CREATE INDEX landings_pending ON landings (pending);
  CREATE TABLE branches (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    run_id TEXT AS (record ->> 'runId') STORED,
    lease_id TEXT AS (record ->> 'leaseId') STORED,
    pull_request TEXT AS (record ->> '$.pullRequest.state') STORED,
    settled INTEGER AS (record ->> 'isSettled' IS NOT NULL) STORED
  );
  CREATE INDEX branches_by_run ON branches (run_id);
  CREATE INDEX branches_by_lease ON branches (lease_id);
  CREATE INDEX branches_by_pull_request ON branches (pull_request, settled);
  CREATE TABLE queued_runs (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    has_left INTEGER AS (record ->> 'hasLeft') STORED
  );
  CREATE INDEX queued_runs_waiting ON queued_runs (has_left);
  CREATE TABLE plans (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    ended INTEGER AS (record ->> 'endedAt' IS NOT NULL) STORED
  );
  CREATE INDEX plans_by_ended ON plans (ended);
  CREATE TABLE plan_tasks (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    plan_name TEXT AS (record ->> 'plan') STORED,
    key TEXT AS (record ->> 'id') STORED,
    state TEXT AS (record ->> 'state') STORED
  );
  CREATE INDEX plan_tasks_by_plan ON plan_tasks (plan_name);
  CREATE INDEX plan_tasks_by_state ON plan_tasks (state);
  CREATE TABLE remote_runs (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    is_over INTEGER AS (record ->> 'isOver') STORED
  );
  CREATE INDEX remote_runs_open ON remote_runs (is_over);
  CREATE TABLE remote_workspaces (
    position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, record TEXT NOT NULL,
    lease_id TEXT AS (record ->> 'leaseId') STORED
  );
  CREATE INDEX remote_workspaces_by_lease ON remote_workspaces (lease_id);

  CREATE INDEX runs_by_name ON runs (record ->> 'name');
  CREATE INDEX runs_by_lease ON runs (record ->> 'leaseId');
  CREATE INDEX turns_on_quota ON turns (id) WHERE record ->> 'outcome' = 'quota';
  CREATE INDEX verifications_by_tree ON verifications (tree);
  `,
];

export const SCHEMA_VERSION: number = MIGRATIONS.length;

/**
 * Indexes that only save time. They are no part of the format: every release can use the file with or without them. They
 * keep deleting a run from scanning these tables.
 */
export const EXTRA_INDEXES: string = [
  ...['leases', 'artifacts', 'notes', 'reports', 'verifications'].map(
    (table) => `${table}_by_run ON ${table} (run_id)`,
  ),
  'artifacts_by_hash ON artifacts (sha256)',
]
  .map((index) => `CREATE INDEX IF NOT EXISTS ${index};`)
  .join('\n');
