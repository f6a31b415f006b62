// One entry, alone or beside another one about the same case.

/** @param {Run} run @param {Index} index @param {number} row @param {Level} level */
async function entryBody(run, index, row, level) {
  const blocks = await blocksOf(index, row);
  const bugType = valueAt(index, "bug_type", row) ?? "";
  const verdict = valueAt(index, "verdict", row) ?? "";
  const isExposed = valueAt(index, "reference_exposed", row) === "true";
  /** @param {string} name @param {string | undefined} meaning */
  const explained = (name, meaning) => meaning && make("p", "quiet", make("strong", "", name), ": ", sentence(meaning));
  return make(
    "div",
    "entry",
    explained(verdict, lookUp(report.terms, verdict)),
    explained(bugType, lookUp(run.bug_types, bugType)),
    isExposed && make("p", "warning", "⚠ ", lookUp(report.terms, "reference_exposed")),
    blocks.map((block) => blockOf(run, block, level)),
  );
}

/** Back to the page of the list that has the row, and on to its neighbours. @param {List} list @param {Index} index @param {number} row */
function neighbours(list, index, row) {
  const rows = matching(index);
  const place = rows.indexOf(row);
  const page = place < PAGE_ROWS ? null : String(Math.floor(place / PAGE_ROWS) + 1);
  /** @param {number} to @param {string} text */
  const step = (to, text) => place >= 0 && rows[to] !== undefined && linkWithin(entryKeys(index, rows[to]), text);
  return make(
    "nav",
    "choices steps",
    linkWithin({ entry: null, of: null, beside: null, page }, `← ${list.title}`),
    place >= 0 && make("span", "quiet", `${whole(place + 1)} of ${whole(rows.length)}`),
    step(place - 1, "Previous"),
    step(place + 1, "Next"),
  );
}

/** @param {Index} index @param {number[]} others */
function besideChoice(index, others) {
  const names = others.map((row) => index.rows[row][1]);
  const option = (/** @type {number} */ row) =>
    new Option([index.rows[row][1], valueAt(index, "outcome", row)].filter(Boolean).join(": "));
  const select = make("select", "", new Option("nothing"), others.map(option));
  select.name = "beside";
  select.selectedIndex = names.findIndex((name) => name === address().get("beside")) + 1;
  select.addEventListener("change", () => {
    location.hash = hashOf(address(), { beside: names[select.selectedIndex - 1] ?? null });
  });
  return others.length > 0 && make("label", "beside", "Show beside it", select);
}

/** Links to the same case in the benchmarks of this page. @param {List} own @param {string} id */
async function caseLinks(own, id) {
  const links = [];
  for (const run of report.runs) {
    const list = run.lists.find((other) => other.name === "cases" && other !== own);
    if (list && (await indexOf(list)).rows.some(([other]) => other === id)) {
      links.push(linkTo(run, { view: list.name, entry: id }, `The case in ${run.folder || "this run"}`));
    }
  }
  return links.length > 0 && make("p", "choices", links);
}

/** @param {Run} run @param {List} list @param {string} id */
async function entryView(run, list, id) {
  const index = await indexOf(list);
  const about = [...index.rows.keys()].filter((row) => index.rows[row][0] === id);
  const named = (/** @type {string | null} */ who) => about.find((row) => index.rows[row][1] === who);
  const row = address().has("of") ? named(address().get("of")) : (named("") ?? about[0]);
  if (row === undefined) {
    return [
      make("p", "warning", `This list has no such entry: ${id}`),
      linkTo(run, { view: list.name }, `← ${list.title}`),
    ];
  }
  const beside = named(address().get("beside"));
  const sides = beside === undefined ? [row] : [row, beside];
  /** @param {number} side */
  const column = async (side) => {
    const [, who, summary] = index.rows[side];
    const place = !valueAt(index, "outcome", side) && make("span", "quiet", breakable(summary));
    const heading = make("p", "entrant", who && make("strong", "", breakable(who)), badgesOf(index, side), place);
    return make("article", "", heading, await entryBody(run, index, side, "h3"));
  };
  const others = about.filter((other) => other !== row);
  const columns = make("div", sides.length > 1 ? "sides" : "", await Promise.all(sides.map(column)));
  columns.dataset.row = String(row);
  return [
    neighbours(list, index, row),
    make("h2", "name", breakable(id)),
    await caseLinks(list, id),
    besideChoice(index, others),
    columns,
  ];
}
