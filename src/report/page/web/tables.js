// Tables. One that is too wide scrolls by itself, so no word or number is broken.

const FIRST_ROWS = 200;
const LONG_CELL = 40;

/** @param {Child} content */
function isNumber(content) {
  return typeof content === "string" && /^([-+−$]?[\d,.]+(e-?\d+)?%?|-|–)$/.test(content);
}

/** @param {Child[]} header @param {Child[][]} rows */
function table(header, rows) {
  const numeric = header.map((_, column) => rows.every((row) => row[column] === "" || isNumber(row[column])));
  /** @param {"th" | "td"} tag @param {Child[]} row */
  const line = (tag, row) => {
    const cells = row.map((content, column) => {
      const isLong = typeof content === "string" && content.length > LONG_CELL;
      return make(tag, numeric[column] ? "number" : isLong ? "long" : "", content);
    });
    return make("tr", "", cells);
  };
  const lines = (/** @type {Child[][]} */ some) => some.map((row) => line("td", row));
  const body = make("tbody", "", lines(rows.slice(0, FIRST_ROWS)));
  const more = make("button", "", `Show all ${whole(rows.length)} rows`);
  more.addEventListener("click", () => {
    appendTo(body, lines(rows.slice(FIRST_ROWS)));
    more.disabled = true;
  });
  const frame = make("div", "", make("table", "", make("thead", "", line("th", header)), body));
  return [scrollable(frame), rows.length > FIRST_ROWS && more];
}

/** The terms that the view has explained so far. @type {Set<string>} */
const explainedTerms = new Set();

/** Explains those of some names that the page has a sentence for, each once in a view. @param {string[]} names */
function termsOf(names) {
  /** @type {[Child, Child][]} */
  const known = [];
  for (const name of names) {
    const meaning = lookUp(report.terms, name);
    if (meaning && !explainedTerms.has(name)) {
      explainedTerms.add(name);
      known.push([`${name.replaceAll("_", " ")}: `, sentence(meaning)]);
    }
  }
  return definitions(known, "terms");
}

/** A table of a spec's own, whose columns are named like fields. @param {Run} run @param {string[][]} rows */
function fieldTable(run, [header, ...rows]) {
  const exposed = header.indexOf("reference_exposed");
  /** @param {string[]} row */
  const warned = (row) => {
    const stated = row[exposed] === "true" ? 1 : Number(row[exposed]);
    // Without such a column, a row that starts with an entrant's name has that entrant's warning.
    const count = exposed >= 0 ? stated : (exposedOf(run, row[0]) ?? exposedOf(run, `${row[0]} · ${row[1]}`) ?? 0);
    return count > 0 ? [[row[0], " ", exposureMark(count)], ...row.slice(1)] : row;
  };
  const titles = header.map((name) => name.replaceAll("_", " "));
  return [table(titles, rows.map(warned)), termsOf(header)];
}
