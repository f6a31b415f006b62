// Unpacks the parts of the page's data, each when it is first needed.

/** @type {Head} */
const report = { runs: [], terms: [] };

/** @type {Map<string, Promise<unknown>>} */
const unpacked = new Map();

/** @param {string} name */
async function unpack(name) {
  const id = `part-${name}`;
  // The script starts while the browser still reads the file. A part is whole once something follows it.
  while (document.readyState === "loading" && !document.getElementById(id)?.nextSibling) {
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  const text = atob(document.getElementById(id)?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at += 1) {
    bytes[at] = text.charCodeAt(at);
  }
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

/** @param {string | number} name */
function part(name) {
  const key = String(name);
  const data = unpacked.get(key) ?? unpack(key);
  unpacked.set(key, data);
  return data;
}

/** @param {List} list */
function indexOf(list) {
  return /** @type {Promise<Index>} */ (part(list.index));
}

/** @param {Index} index @param {number} row */
async function blocksOf(index, row) {
  const entries = /** @type {Block[][]} */ (await part(index.parts[Math.floor(row / index.per_part)]));
  return entries[row % index.per_part];
}

/** @param {Index} index @param {string} field */
function facetOf(index, field) {
  return index.facets.find((facet) => facet.field === field);
}

/** @param {Index} index @param {string} field @param {number} row */
function valueAt(index, field, row) {
  const facet = facetOf(index, field);
  const value = facet?.values[facet.places[row]];
  return value === "(none)" ? undefined : value;
}

/** Whether one run is a child of another, at any depth. @param {Run} run @param {Run} other */
function isBelow(run, other) {
  return run !== other && (!other.folder || run.folder.startsWith(`${other.folder}/`));
}

/** @param {Pairs} pairs @param {string} name */
function lookUp(pairs, name) {
  return pairs.find(([key]) => key === name)?.[1];
}

/**
 * Keeps the order in which the keys first come.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => string} keyOf
 */
function grouped(items, keyOf) {
  /** @type {Map<string, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const members = groups.get(keyOf(item)) ?? [];
    members.push(item);
    groups.set(keyOf(item), members);
  }
  return groups;
}
