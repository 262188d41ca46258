const isObject = (value) => typeof value === 'object' && value !== null;

/** Says where `today` lacks something of `stored`. An object may have gained keys, and a list items, in any place. */
export function lossOf(stored, today, path = '$') {
  if (!isObject(stored) || !isObject(today) || Array.isArray(stored) !== Array.isArray(today))
    return stored === today ? undefined : `${path} was ${JSON.stringify(stored)}, and is ${JSON.stringify(today)}`;
  if (!Array.isArray(stored))
    return Object.keys(stored)
      .map((key) => lossOf(stored[key], today[key], `${path}.${key}`))
      .find(Boolean);
  let from = 0;
  for (const [index, item] of stored.entries()) {
    const found = today.findIndex((candidate, place) => place >= from && !lossOf(item, candidate));
    if (found === -1) return lossOf(item, today[from], `${path}[${index}]`);
    from = found + 1;
  }
  return undefined;
}
