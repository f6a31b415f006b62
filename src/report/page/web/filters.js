// The filters of a list. Each is a key of the address, named after its field.

const FIRST_FILTERS = 4;

/** The rows that the address keeps. @param {Index} index @param {Facet} [ignored] */
function matching(index, ignored) {
  const chosen = address();
  const wanted = index.facets
    .filter((facet) => facet !== ignored && chosen.has(facet.field))
    .map((facet) => ({ places: facet.places, place: facet.values.indexOf(chosen.get(facet.field) ?? "") }));
  const words = (chosen.get("search") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const kept = [...index.rows.keys()].filter((row) => wanted.every(({ places, place }) => places[row] === place));
  const found = words.length > 0 ? kept.filter((row) => hasWords(index, row, words)) : kept;
  return chosen.has("differing") ? withDifferingOutcomes(index, found) : found;
}

/** @param {Index} index @param {number} row @param {string[]} words */
function hasWords(index, row, words) {
  const text = index.rows[row].join(" ").toLowerCase();
  return words.every((word) => text.includes(word));
}

/** Keeps the cases that have both a pass and a failure, whatever the other filters hide. @param {Index} index @param {number[]} rows */
function withDifferingOutcomes(index, rows) {
  /** @param {string} outcome */
  const casesWith = (outcome) =>
    new Set(index.rows.filter((_, row) => valueAt(index, "outcome", row) === outcome).map(([id]) => id));
  const passed = casesWith("pass");
  const failed = casesWith("fail");
  return rows.filter((row) => passed.has(index.rows[row][0]) && failed.has(index.rows[row][0]));
}

/** For each value of a facet, how many of some rows have it. @param {Facet} facet @param {number[]} rows */
function countsOf(facet, rows) {
  const counts = facet.values.map(() => 0);
  for (const row of rows) {
    counts[facet.places[row]] += 1;
  }
  return counts;
}

/** @param {Facet} facet @param {(changes: Changes) => void} change */
function selectOf(facet, change) {
  const select = make("select", "");
  select.name = facet.field;
  const chosen = address().get(facet.field);
  // A link may name a value that this list lacks, and the reader must see why nothing matches.
  const values = chosen === null || facet.values.includes(chosen) ? facet.values : [...facet.values, chosen];
  appendTo(select, [new Option("all"), values.map((value) => new Option(value))]);
  select.selectedIndex = chosen === null ? 0 : values.indexOf(chosen) + 1;
  select.addEventListener("change", () => change({ [facet.field]: values[select.selectedIndex - 1] ?? null }));
  return select;
}

/** @param {(changes: Changes) => void} change */
function searchBox(change) {
  const input = make("input", "");
  input.type = "search";
  input.value = address().get("search") ?? "";
  input.addEventListener("input", () => change({ search: input.value || null }));
  return make("label", "", "Search", input);
}

/** @param {(changes: Changes) => void} change */
function differingBox(change) {
  const input = make("input", "");
  input.type = "checkbox";
  input.checked = address().has("differing");
  input.addEventListener("change", () => change({ differing: input.checked ? "yes" : null }));
  return make("label", "tick", input, "Only cases with both passes and failures");
}

/** The controls stay in place while the rows change, so they keep the focus. @param {Index} index @param {() => void} redraw */
function filterBar(index, redraw) {
  const facets = index.facets.filter((facet) => facet.values.length > 1 || address().has(facet.field));
  /** @param {Changes} changes */
  const change = (changes) => {
    remember({ ...changes, page: null });
    recount();
    redraw();
  };
  const selects = facets.map((facet) => selectOf(facet, change));
  const recount = () => {
    const chosen = address();
    const kept = matching(index);
    for (const [place, facet] of facets.entries()) {
      const counts = countsOf(facet, chosen.has(facet.field) ? matching(index, facet) : kept);
      for (const [value, count] of counts.entries()) {
        selects[place].options[value + 1].text = `${facet.values[value]} (${whole(count)})`;
      }
    }
  };
  recount();
  const labels = facets.map((facet, place) => make("label", "", facet.title, selects[place]));
  const more = make(
    "details",
    "",
    make("summary", "", "More filters"),
    make("div", "filters", labels.slice(FIRST_FILTERS)),
  );
  more.open = facets.slice(FIRST_FILTERS).some((facet) => address().has(facet.field));
  const hasRepeats = facetOf(index, "outcome") && new Set(index.rows.map(([id]) => id)).size < index.rows.length;
  return make(
    "search",
    "",
    make("div", "filters", searchBox(change), labels.slice(0, FIRST_FILTERS)),
    hasRepeats && differingBox(change),
    labels.length > FIRST_FILTERS && more,
  );
}
