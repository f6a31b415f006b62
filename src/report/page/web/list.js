// A list of entries, a page of them at a time.

const PAGE_ROWS = 100;

/** What names a row in the address. @param {Index} index @param {number} row @returns {Changes} */
function entryKeys(index, row) {
  const [id, who] = index.rows[row];
  return { entry: id, of: who || null, beside: null };
}

/** @param {Index} index @param {number} row */
function badgesOf(index, row) {
  const outcome = valueAt(index, "outcome", row);
  const isExposed = valueAt(index, "reference_exposed", row) === "true";
  return make(
    "span",
    "badges",
    badge(outcome),
    badge(valueAt(index, "verdict", row)),
    !outcome && badge(valueAt(index, "gate", row)),
    badge(valueAt(index, "rung", row)),
    badge(valueAt(index, "class", row)),
    isExposed && make("span", "badge exposed", "⚠ reference exposed"),
  );
}

/** @param {Index} index @param {number} row */
function listItem(index, row) {
  const [id, who, summary] = index.rows[row];
  const link = linkWithin(entryKeys(index, row), breakable(id), who && make("span", "who", " · ", breakable(who)));
  link.dataset.row = String(row);
  return make("li", "", link, badgesOf(index, row), summary && make("span", "summary", breakable(summary)));
}

/** @param {number} page @param {number} pages */
function pager(page, pages) {
  const turn = (/** @type {number} */ to, /** @type {string} */ text) => linkWithin({ page: String(to) }, text);
  const place = make("span", "quiet", `Page ${whole(page)} of ${whole(pages)}`);
  return (
    pages > 1 &&
    make(
      "nav",
      "choices",
      page > 1 && turn(page - 1, "← Previous page"),
      place,
      page < pages && turn(page + 1, "Next page →"),
    )
  );
}

/** @param {Run} run @param {List} list */
async function listView(run, list) {
  const index = await indexOf(list);
  const count = make("p", "count");
  count.role = "status";
  const shown = make("div", "");
  const draw = () => {
    const rows = matching(index);
    const pages = Math.ceil(rows.length / PAGE_ROWS);
    const page = Math.max(1, Math.min(pages, Math.floor(Number(address().get("page"))) || 1));
    const items = rows.slice((page - 1) * PAGE_ROWS, page * PAGE_ROWS).map((row) => listItem(index, row));
    const clear = rows.length < index.rows.length && linkTo(run, { view: list.name }, "Clear the filters");
    fill(count, make("span", "", `${whole(rows.length)} of ${whole(index.rows.length)}`), " ", clear);
    fill(shown, make("ol", "entries", items), pager(page, pages));
  };
  draw();
  const isCut = index.rows.length < list.count;
  const cut =
    isCut && make("p", "warning", `The page has the first ${whole(index.rows.length)} of ${whole(list.count)} rows.`);
  return [make("h2", "unseen", list.title), cut, filterBar(index, draw), count, shown];
}
