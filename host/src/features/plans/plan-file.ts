// Reads a plan from a file, and finds the line that a refusal is about.
import { createReadStream } from 'node:fs';
import { basename, dirname, extname, resolve } from 'node:path';
import type { Readable } from 'node:stream';
import { CrewError, LIMITS, messageOf, RpcError, systemCodeOf } from '@crewd/protocol';
import type { Input, Params } from '@crewd/protocol';
import { findProblem } from '@crewd/protocol/validate';
import { isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import type { Document, Scalar } from 'yaml';
import { readFileUpTo, readStreamUpTo } from '../../system/bounded-reading.js';
import { decodeText } from '../../system/text.js';

type Definition = Pick<Params<'plan/submit'>, 'name' | 'onto' | 'maxCostUsd' | 'defaults' | 'tasks'>;
type WrittenTask = Input<'PlanFile'>['tasks'][number];

const NUMBER_KEYS = ['attempts', 'maxCostUsd'];
const LIST_KEYS = ['after', 'fallback', 'candidates'];
/** Far above what a plan needs. It bounds how much a small file can expand to. */
const MAX_ALIASES = 10 * LIMITS.planTasks;
const QUOTE = 'Put a text that has ": " or " #" in it in quotes, or after `|` on lines of its own. Indent with spaces.';

/** Line ends are made the same, so that a file gives one text however it was saved. */
function textOf(bytes: Buffer): string {
  return decodeText(bytes).replace(/\r\n?/g, '\n');
}

function readText(path: string, mostBytes: number): string {
  return textOf(readFileUpTo(path, mostBytes));
}

async function readPipe(pipe: Readable): Promise<string> {
  return textOf(await readStreamUpTo(pipe, LIMITS.planFileBytes));
}

function causeOf(error: unknown): string {
  return systemCodeOf(error) === 'ENOENT' ? 'there is no such file' : messageOf(error);
}

/** A plan in YAML or JSON, which YAML includes. */
export class PlanFile {
  private readonly lines = new LineCounter();
  private readonly document: Document;

  private constructor(
    private readonly path: string,
    text: string,
  ) {
    // The library's own search for repeated keys takes quadratic time.
    this.document = parseDocument(text, {
      lineCounter: this.lines,
      merge: true,
      uniqueKeys: false,
      prettyErrors: false,
    });
  }

  /** `-` is standard input. A shell's `<(…)` is read like it. */
  static async open(path: string): Promise<PlanFile> {
    try {
      const isPipe = path !== '-' && path.startsWith('/dev/fd/');
      const pipe = path === '-' ? process.stdin : isPipe && createReadStream(path);
      return new PlanFile(isPipe ? '-' : path, pipe ? await readPipe(pipe) : readText(path, LIMITS.planFileBytes));
    } catch (error) {
      const remedy = 'Give a YAML or JSON file of up to 2 MiB. Long prompts go in files of their own.';
      throw new CrewError(`cannot read the plan ${path}: ${causeOf(error)}`, remedy, { code: 'file_unusable' });
    }
  }

  /** Gives the plan with the prompts of its files. What needs the daemon's knowledge is not checked yet. */
  read(): Definition {
    const [error] = [...this.document.errors, ...this.document.warnings];
    if (error?.code === 'MULTIPLE_DOCS')
      throw this.refuseAt(error.pos[0], 'a second document begins', 'Put one plan in a file.');
    if (error) throw this.refuseAt(error.pos[0], `this is not valid YAML: ${error.message}`, QUOTE);
    if (!isMap(this.document.contents))
      throw this.refuseAt(
        0,
        'the file has no key `tasks`',
        'Write `tasks:`, and under it a list with an `id` and a `prompt` for each.',
      );
    const value = this.toValue();
    const problem = findProblem('PlanFile', value);
    if (problem)
      throw this.refuse(problem.path, problem.message.replace(/^\$\./, ''), '`crewd plan schema` describes every key.');
    const { $schema: _schema, name = this.defaultName(), tasks, ...rest } = value as Input<'PlanFile'>;
    let bytes = 0;
    const defined = tasks.map(({ promptFile, ...task }, index) => {
      const prompt = this.promptOf({ ...task, promptFile }, `$.tasks[${index}]`);
      if ((bytes += Buffer.byteLength(JSON.stringify({ ...task, prompt }))) <= LIMITS.planBytes)
        return { ...task, prompt };
      throw this.refuse(
        `$.tasks[${index}]`,
        'the tasks and their prompts are over the limit of 3 MiB here',
        'Split the plan in two.',
      );
    });
    return { name, ...rest, tasks: defined };
  }

  /** Adds the file and the line to the daemon's refusal of some part of the plan. */
  locate(error: unknown): unknown {
    if (!(error instanceof RpcError) || typeof error.data.path !== 'string' || !error.data.path.startsWith('$.'))
      return error;
    const { message, data } = this.refuse(error.data.path, error.message, error.remedy);
    return new RpcError(error.data.code, message, error.remedy, { ...error.data, line: data.line });
  }

  private toValue(): unknown {
    try {
      visit(this.document, {
        Map: (_key, map) => this.requireDistinctKeys(map.items.map(({ key }) => key)),
        Pair: (_key, pair) => {
          const name = isScalar(pair.key) ? String(pair.key.value) : '';
          const isLone = LIST_KEYS.includes(name) && isScalar(pair.value) && pair.value.value !== null;
          const values = isSeq(pair.value) ? pair.value.items : [pair.value];
          if (!NUMBER_KEYS.includes(name))
            for (const each of values) if (isScalar(each)) this.keepAsWritten(each, name);
          if (isLone)
            pair.value = Object.assign(this.document.createNode([pair.value]), { range: (pair.value as Scalar).range });
        },
      });
      return this.document.toJS({ maxAliasCount: MAX_ALIASES });
    } catch (error) {
      throw error instanceof CrewError
        ? error
        : this.refuseAt(0, `this is not valid YAML: ${messageOf(error)}`, 'Correct the file.');
    }
  }

  /** Keeps an id such as `007` or `1.10` from becoming a number, and refuses a text that a comment has cut short. */
  private keepAsWritten(scalar: Scalar, key: string): void {
    const { type, value, source, comment, range } = scalar;
    if (type !== 'PLAIN') return;
    if (typeof value === 'number' || (typeof value === 'boolean' && key !== 'review')) scalar.value = source;
    if (value === false && key === 'review') scalar.value = null;
    if ((key === 'prompt' || key === 'title') && /^[^\s#]/.test(comment ?? ''))
      throw this.refuseAt(range![1], `YAML would drop the end of this ${key}, from " #" on, as a comment`, QUOTE);
  }

  private requireDistinctKeys(keys: unknown[]): void {
    const seen = new Set<unknown>();
    for (const key of keys.filter((each) => isScalar(each))) {
      if (seen.has(key.value))
        throw this.refuseAt(key.range![0], `the key ${String(key.value)} is repeated`, 'A new task begins with "- ".');
      seen.add(key.value);
    }
  }

  private defaultName(): string {
    const words = basename(this.path, extname(this.path)).match(/[A-Za-z0-9]+/g) ?? [];
    const name = words.join('-');
    if (!findProblem('plan/status', { name })) return name;
    throw this.refuseAt(0, 'the plan has no name', 'Give it one with the key `name`.');
  }

  private promptOf({ id, prompt, promptFile }: WrittenTask, path: string): string {
    if (promptFile === undefined) {
      if (prompt !== undefined) return prompt;
      throw this.refuse(path, `task ${id} has no prompt`, 'Give it `prompt` or `promptFile`.');
    }
    const file = resolve(this.path === '-' ? '.' : dirname(this.path), promptFile);
    try {
      // UTF-16 takes twice the room.
      return [prompt ?? [], readText(file, 2 * LIMITS.briefBytes + 2)].flat().join('\n\n');
    } catch (error) {
      const remedy = "Name a text file of up to 256 KiB, by its path from the plan's directory.";
      throw this.refuse(`${path}.promptFile`, `cannot read ${file}: ${causeOf(error)}`, remedy);
    }
  }

  /** Where the deepest part of a JSON path that the file has begins. */
  private offsetOf(path: string): number {
    let [node, offset]: [unknown, number] = [this.document.contents, 0];
    for (const [, name, index, quoted] of path.matchAll(/\.([\w$-]+)|\[(\d+)]|\[("(?:[^"\\]|\\.)*")]/g)) {
      const key = quoted ? (JSON.parse(quoted) as string) : (name ?? index);
      const pair = isMap(node)
        ? node.items.find((each) => isScalar(each.key) && String(each.key.value) === key)
        : undefined;
      const [start, next] = isSeq(node) ? [node.items[Number(key)], node.items[Number(key)]] : [pair?.key, pair?.value];
      if (!isNode(start) || !start.range) break;
      [node, offset] = [next, start.range[0]];
    }
    return offset;
  }

  private refuse(path: string, cause: string, remedy: string): RpcError {
    return this.refuseAt(this.offsetOf(path), cause, remedy);
  }

  private refuseAt(offset: number, cause: string, remedy: string): RpcError {
    const line = Math.max(this.lines.linePos(offset).line, 1);
    return new RpcError('bad_plan', `${this.path === '-' ? 'the plan' : this.path}, line ${line}: ${cause}`, remedy, {
      line,
    });
  }
}
