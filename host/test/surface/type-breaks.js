// Has the compiler find where the plugin contract has changed in a way that can break a plugin.
import { compile } from './compiler.js';

/** A plugin is a function of all that it is given, so the compiler turns the direction round for each parameter. */
const PLUGIN_GIVES = /Plugin$|Manifest$/;
const KEY_PATHS = `
  type Paths<T, At extends string = ''> = T extends RegExp ? never
    : T extends Promise<infer Value> ? Paths<Value, At>
    : T extends (...args: infer Args) => infer Result ? Paths<Args, \`\${At}(given)\`> | Paths<Result, \`\${At}()\`>
    : T extends readonly (infer Item)[] ? Paths<Item, At>
    : T extends object ? { [Key in keyof T & string]-?: \`\${At}.\${Key}\` | Paths<T[Key], \`\${At}.\${Key}\`> }[keyof T & string]
    : never;`.replaceAll('\n', ' ');

function checksOf(old) {
  return [...old.matchAll(/^export type (\w+)/gm)].flatMap(([, name]) => [
    // An optional key that has gone leaves the types assignable.
    [`${name} is gone, or has lost a key`, `Exclude<Paths<Old.${name}>, Paths<Now.${name}>>`, 'never'],
    ...(PLUGIN_GIVES.test(name) ? [[`an old ${name} no longer fits`, `Old.${name}`, `Now.${name}`]] : []),
  ]);
}

/** Takes pairs of old and new declarations, since one start of the compiler is most of the cost. Gives each pair's breaks. */
export function typeBreaks(pairs) {
  const files = {};
  const checks = pairs.map(([old]) => checksOf(old));
  for (const [index, [old, now]] of pairs.entries()) {
    const head = `import type * as Old from './old${index}.mjs'; import type * as Now from './now${index}.mjs';${KEY_PATHS}`;
    const lines = checks[index].map(([, from, to]) => `(value: ${from}): ${to} => value;`);
    Object.assign(files, {
      [`old${index}.mts`]: old,
      [`now${index}.mts`]: now,
      [`check${index}.mts`]: [head, ...lines].join('\n'),
    });
  }
  const breaks = pairs.map(() => []);
  for (const error of compile(files).errors) {
    const [, index, line] = /^check(\d+)\.mts\((\d+),/.exec(error) ?? [];
    const check = checks[index]?.[line - 2];
    if (!check) throw new Error(`tsc failed: ${error}`);
    breaks[index].push(
      `${check[0]}: ${error
        .split('\n')
        .at(-1)
        .replace(/^.*error TS\d+:/, '')
        .trim()}`,
    );
  }
  return breaks;
}
