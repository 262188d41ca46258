// The floor of the journal and RPC rows: better-sqlite3, as durable as the journal, behind a Unix socket. No checks.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import Sqlite from 'better-sqlite3';

const PAGE = 'SELECT * FROM events WHERE sequence > ? ORDER BY sequence LIMIT 100';
const FRAME = `concat('{"params":{"row":',
  json_array(sequence, timestamp, task_id, worker_id, run_id, source, type), ',"payload":', payload, '}}', char(10))`;

const [file, socketPath] = process.argv.slice(2);
const database = new Sqlite(file);
database.pragma('journal_mode = WAL');
database.pragma('synchronous = FULL');
database.exec('CREATE TABLE IF NOT EXISTS events (sequence INTEGER PRIMARY KEY, payload TEXT)');
const line = (frame) => `${JSON.stringify(frame)}\n`;
const statements = {};
const prepared = (sql) => (statements[sql] ??= database.prepare(sql));

let queue = [];
const store = database.transaction((batch) =>
  batch.map(({ params }) => prepared('INSERT INTO events (payload) VALUES (?)').run(JSON.stringify(params))),
);

/** Writes that arrive together share one fsync, as in the journal. */
function flush() {
  const batch = queue;
  queue = [];
  for (const [index, { lastInsertRowid: sequence }] of store(batch).entries()) {
    batch[index].socket.write(line({ id: batch[index].id, result: { sequence } }));
  }
}

const METHODS = {
  write(request) {
    if (queue.push(request) === 1) setImmediate(flush);
  },
  get({ socket, id, params }) {
    const { record } = prepared('SELECT record FROM runs WHERE id = ?').get(params.runId);
    socket.write(`{"id":${id},"result":${record}}\n`);
  },
  async replay({ socket, id }) {
    socket.write(line({ id, result: {} }));
    const page = prepared(`SELECT max(sequence) AS last, group_concat(${FRAME}, '') AS frames FROM (${PAGE})`);
    for (let { last, frames } = page.get(0); last !== null; { last, frames } = page.get(last)) {
      if (!socket.write(frames)) await once(socket, 'drain');
    }
  },
};

createServer((socket) => {
  createInterface({ input: socket })
    .on('error', () => socket.destroy())
    .on('line', (text) => {
      const request = { ...JSON.parse(text), socket };
      void METHODS[request.method](request);
    });
}).listen(socketPath, () => console.log('listening'));
