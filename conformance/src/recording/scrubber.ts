import { hostname, release } from 'node:os';
import { basename } from 'node:path';
import type { ModelRequest } from '../model/script.js';
import { mapStrings, withoutPaths } from './placeholders.js';
import type { IdPlaceholders, Paths } from './placeholders.js';

const REMOVED = '[removed]';
/**
 * A longer text is kept only if it contains the scenario's own words. No marker that an adapter looks for is this long.
 */
const FOREIGN_CHARS = 300;
/** A longer text of the scenario's own is cut to this length, which is enough to recognise it. */
const OWN_CHARS = 2_000;
/** A longer array or object is emptied unless it contains the scenario's words, because it is a vendor's catalogue. */
const FOREIGN_JSON_CHARS = 3_000;
const RECOGNISED_CHARS = 24;
const SENTENCE = /\S+ +\S+ +\S+ +\S+/;

export interface ScrubberOptions {
  /** The sandbox's directory. */
  root: string;
  modelUrl: string;
  requests: ModelRequest[];
  /** The texts that the scenario and its script sent. */
  ownTexts: string[];
}

function stringsIn(value: unknown): string[] {
  const found: string[] = [];
  mapStrings(value, (text) => found.push(text));
  return found;
}

/** Removes machine-specific details and the vendor's own text, such as its system prompt, from evidence. */
export class Scrubber {
  private readonly options: ScrubberOptions;
  private readonly ids: IdPlaceholders;
  private readonly ownStarts: string[];
  /** All that the vendor sent its model before any reply: its system prompt, and its tools' descriptions. */
  private readonly boilerplate: string;

  constructor(options: ScrubberOptions, ids: IdPlaceholders) {
    this.options = options;
    this.ids = ids;
    const firstRequests = options.requests.filter(({ step, prompts }) => step === 0 && prompts.length === 1);
    const sent = stringsIn(firstRequests.map(({ body }) => body));
    this.boilerplate = sent.join('\n');
    // Ignore a short line, such as "exit", that also occurs in the vendor's instructions: it cannot identify a text as
    // the scenario's.
    const instructions = sent.filter((text) => text.length > FOREIGN_CHARS).join('\n');
    this.ownStarts = options.ownTexts
      .flatMap((text) => text.split('\n', 4))
      .map((line) => line.trim().slice(0, RECOGNISED_CHARS))
      .filter((start) => start.length === RECOGNISED_CHARS || (start.length > 3 && !instructions.includes(start)));
  }

  evidence(value: unknown, paths: Paths): unknown {
    const scrubbed = mapStrings(value, (text) => this.hidePathsAndIds(this.removeVendorText(text), paths));
    return this.prune(scrubbed ?? null, 0);
  }

  /**
   * Hides paths, ids and the machine's names. That includes the sandbox's path with its slashes replaced, because
   * vendors name directories that way.
   */
  hidePathsAndIds(text: string, paths: Paths): string {
    const { root, modelUrl } = this.options;
    const anonymous = withoutPaths(text, paths)
      .replaceAll(root.replace(/[^A-Za-z0-9]/g, '-'), '-sandbox')
      .replaceAll(basename(root), 'sandbox')
      .replaceAll(release(), 'release')
      .replaceAll(new URL(modelUrl).host, 'model.invalid')
      .replace(new RegExp(`\\b${hostname().replace(/\W/g, '\\$&')}\\b`, 'g'), (name) =>
        name.length > 5 ? 'host' : name,
      );
    return this.ids.hideShort(this.ids.hide(anonymous));
  }

  /**
   * Scrubs screen text, writing `<name>` for each placeholder, because a replay does not fill in placeholders on
   * screens.
   */
  screenText(text: string, paths: Paths): string {
    return this.hidePathsAndIds(text, paths).replace(/\{\{([a-z]+)[\d:]*\}\}/gi, '<$1>');
  }

  private isOwn(text: string): boolean {
    return this.ownStarts.some((start) => text.includes(start));
  }

  private removeVendorText(text: string): string {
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
