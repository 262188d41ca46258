// Finds where a schema has changed in a way that can break a program written against the old one.

const LOWER_BOUNDS = ['minimum', 'minLength', 'minItems'];
const UPPER_BOUNDS = ['maximum', 'maxLength', 'maxItems', 'maxProperties'];
const STRUCTURE = ['type', 'const', 'required', 'properties', 'patternProperties', 'additionalProperties', 'items'];
const UNDERSTOOD = new Set([...LOWER_BOUNDS, ...UPPER_BOUNDS, ...STRUCTURE, 'pattern', 'propertyNames']);

function typeOfValue(value) {
  return value === null ? 'null' : Number.isInteger(value) ? 'integer' : typeof value;
}

/** The alternatives of a schema, each with at most one type and one value. */
function variantsOf({ anyOf, enum: values, ...rest }) {
  if (anyOf) return anyOf.flatMap((variant) => variantsOf({ ...rest, ...variant }));
  if (values) return values.flatMap((value) => variantsOf({ ...rest, const: value }));
  const unknown = Object.keys(rest).find((keyword) => !UNDERSTOOD.has(keyword));
  if (unknown || typeof rest.additionalProperties === 'object')
    throw new Error(`teach host/test/surface/schema-breaks.js the keyword ${unknown ?? 'additionalProperties'}`);
  return 'const' in rest
    ? [{ ...rest, type: typeOfValue(rest.const) }]
    : [rest.type].flat().map((type) => ({ ...rest, type }));
}

const covers = (wide, narrow) =>
  wide.type === undefined || wide.type === narrow.type || (wide.type === 'number' && narrow.type === 'integer');
const labelOf = (variant) => ('const' in variant ? JSON.stringify(variant.const) : (variant.type ?? 'any value'));
const missingFrom = (list = [], items = []) => items.filter((item) => !list.includes(item));
const fewest = (lists) => lists.toSorted((a, b) => a.length - b.length)[0];

/** Whether the objects of a union can be the same one: no key that tells them apart differs. */
function isSameKind(old, now) {
  return Object.entries(old.properties ?? {}).every(([key, { const: tag }]) => {
    const other = now.properties?.[key]?.const;
    return tag === undefined || other === undefined || other === tag;
  });
}

function* innerBreaks(old, now, path, breaksOf) {
  if (now.propertyNames)
    yield* breaksOf(old.propertyNames ?? { type: 'string' }, now.propertyNames, `the keys of ${path}`);
  for (const keyword of ['properties', 'patternProperties']) {
    for (const [key, schema] of Object.entries(old[keyword] ?? {})) {
      if (now[keyword]?.[key]) yield* breaksOf(schema, now[keyword][key], `${path}.${key}`);
      else yield `${path}.${key} is gone`;
    }
  }
  if (old.items || now.items) yield* breaksOf(old.items ?? {}, now.items ?? {}, `${path}[]`);
}

function* narrowings(old, now, path) {
  // A single value need only meet the new bounds.
  const size = typeof old.const === 'string' ? old.const.length : old.const;
  for (const bound of LOWER_BOUNDS)
    if (now[bound] > (size ?? old[bound] ?? (bound === 'minimum' ? -Infinity : 0)))
      yield `${path} has a tighter ${bound}`;
  for (const bound of UPPER_BOUNDS)
    if (now[bound] < (size ?? old[bound] ?? Infinity)) yield `${path} has a tighter ${bound}`;
  const matches = 'const' in old ? new RegExp(now.pattern ?? '', 'u').test(old.const) : now.pattern === old.pattern;
  if (now.pattern && !matches) yield `${path} has another pattern`;
  if (now.additionalProperties === false && old.additionalProperties !== false) yield `${path} now refuses other keys`;
  for (const key of missingFrom(old.required, now.required)) yield `${path}.${key} is newly required`;
  yield* innerBreaks(old, now, path, breaksInReading);
}

/** Whatever Crew took, it must still take. */
function breaksInReading(old, now, path) {
  return variantsOf(old).flatMap((before) => {
    const heirs = variantsOf(now).filter(
      (after) =>
        covers(after, before) && (!('const' in after) || after.const === before.const) && isSameKind(before, after),
    );
    return (
      fewest(heirs.map((after) => [...narrowings(before, after, path)])) ?? `${path} no longer takes ${labelOf(before)}`
    );
  });
}

function* loosenings(old, now, path) {
  if (old.pattern && now.pattern !== old.pattern) yield `${path} has another pattern`;
  for (const key of missingFrom(now.required, old.required))
    if (now.properties?.[key]) yield `${path}.${key} is no longer required`;
  yield* innerBreaks(old, now, path, breaksInWriting);
}

/** A reader skips keys, values and kinds that it does not know, but relies on types and on the keys that were always there. */
function breaksInWriting(old, now, path) {
  const [befores, afters] = [variantsOf(old), variantsOf(now)];
  const lost = befores.flatMap((before) => {
    if (before.type === 'null') return [];
    const heirs = afters.filter(
      (after) => covers(before, after) && (!('const' in before && 'const' in after) || after.const === before.const),
    );
    const breaks = heirs
      .filter((after) => isSameKind(before, after))
      .map((after) => [...loosenings(before, after, path)]);
    return fewest(breaks) ?? `${path} no longer gives ${labelOf(before)}`;
  });
  const gained = afters.flatMap((after) => {
    const kin = befores.filter((before) => covers(before, after));
    if (kin.length === 0) return `${path} may now be ${after.type ?? 'any value'}`;
    const always = (kin[0].required ?? []).filter((key) => kin.every(({ required }) => required?.includes(key)));
    return lost.length > 0
      ? []
      : missingFrom(after.required, always).map((key) => `${path}.${key} is no longer required`);
  });
  return [...lost, ...gained];
}

/** Both are schemas by name, as `currentEntries` gives them. */
export function schemaBreaks(oldEntries, entries) {
  const breaks = Object.entries(oldEntries).flatMap(([name, old]) => {
    if (!entries[name]) return `${name} is gone`;
    return (name.startsWith('reads') ? breaksInReading : breaksInWriting)(old, entries[name], name);
  });
  return [...new Set(breaks)];
}
