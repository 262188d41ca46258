import { hostname, release } from 'node:os';
import { basename } from 'node:path';
import type { ModelRequest } from '../model/script.js';
import { mapStrings, withoutPaths } from './placeholders.js';
import type { Ids, Paths } from './placeholders.js';

const REMOVED = '[removed]';
/** No marker that an adapter looks for is this long, so such a text is kept only if it holds the scenario's own words. */
const FOREIGN_CHARS = 300;
/** Of a longer text of the scenario's own, the start is enough to recognise it by. */
const OWN_CHARS = 2_000;
/** A longer list or table in evidence, with none of the scenario's words, is the vendor's catalogue of something. */
const FOREIGN_JSON_CHARS = 3_000;
const RECOGNISED_CHARS = 24;
const SENTENCE = /\S+ +\S+ +\S+ +\S+/;

export interface Surroundings {
  /** The sandbox's directory. */
  root: string;
  modelUrl: string;
  requests: ModelRequest[];
  /** What the scenario and its script said. */
  ownTexts: string[];
}

function stringsIn(value: unknown): string[] {
  const found: string[] = [];
  mapStrings(value, (text) => found.push(text));
  return found;
}

/** Takes out of evidence what is this machine's, and what is the vendor's own writing. */
export class Scrubber {
  private readonly surroundings: Surroundings;
  private readonly ids: Ids;
  private readonly ownStarts: string[];
  /** All that the vendor sent its model before any reply: its system prompt, and its tools' descriptions. */
  private readonly boilerplate: string;

  constructor(surroundings: Surroundings, ids: Ids) {
    this.surroundings = surroundings;
    this.ids = ids;
    const openings = surroundings.requests.filter(({ step, prompts }) => step === 0 && prompts.length === 1);
    const sent = stringsIn(openings.map(({ body }) => body));
    this.boilerplate = sent.join('\n');
    // A short line of the scenario's, such as "exit", may also stand in the vendor's writing, and then marks nothing.
    const instructions = sent.filter((text) => text.length > FOREIGN_CHARS).join('\n');
    this.ownStarts = surroundings.ownTexts
      .flatMap((text) => text.split('\n', 4))
      .map((line) => line.trim().slice(0, RECOGNISED_CHARS))
      .filter((start) => start.length === RECOGNISED_CHARS || (start.length > 3 && !instructions.includes(start)));
  }

  evidence(value: unknown, paths: Paths): unknown {
    const worded = mapStrings(value, (text) => this.name(this.unprompt(text), paths));
    return this.prune(worded ?? null, 0);
  }

  /** Paths and ids only. Vendors also name directories after a path, with its slashes changed. */
  name(text: string, paths: Paths): string {
    const { root, modelUrl } = this.surroundings;
    const unplaced = withoutPaths(text, paths)
      .replaceAll(root.replace(/[^A-Za-z0-9]/g, '-'), '-sandbox')
      .replaceAll(basename(root), 'sandbox')
      .replaceAll(release(), 'release')
      .replaceAll(new URL(modelUrl).host, 'model.invalid')
      .replace(new RegExp(`\\b${hostname().replace(/\W/g, '\\$&')}\\b`, 'g'), (name) =>
        name.length > 5 ? 'host' : name,
      );
    return this.ids.hideShort(this.ids.hide(unplaced));
  }

  /** Nothing on a screen is filled in again, so it gets plain words. */
  screenText(text: string, paths: Paths): string {
    return this.name(text, paths).replace(/\{\{([a-z]+)[\d:]*\}\}/gi, '<$1>');
  }

  private isOwn(text: string): boolean {
    return this.ownStarts.some((start) => text.includes(start));
  }

  private unprompt(text: string): string {
    if (text.length > FOREIGN_CHARS && /\s/.test(text) && !this.isOwn(text)) return REMOVED;
    const lines = text.slice(0, OWN_CHARS).split('\n');
    const isVendors = (line: string): boolean =>
      SENTENCE.test(line) && !this.isOwn(line) && this.boilerplate.includes(line.trim());
    return lines
      .map((line) => (isVendors(line) ? REMOVED : line))
      .filter((line, index, all) => line !== REMOVED || all[index - 1] !== REMOVED)
      .join('\n');
  }

  private prune(value: unknown, depth: number): unknown {
    if (typeof value !== 'object' || value === null) return value;
    const json = JSON.stringify(value);
    if (json.length <= FOREIGN_JSON_CHARS) return value;
    if (depth > 1 && !this.isOwn(json)) return Array.isArray(value) ? [] : {};
    if (Array.isArray(value)) return value.map((item) => this.prune(item, depth + 1));
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, this.prune(item, depth + 1)]));
  }
}
