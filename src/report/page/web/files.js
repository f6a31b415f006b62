// The cases by the file that holds their bug, and how each agent did there.

/** @param {Run} run @param {List} list */
async function filesView(run, list) {
  const index = await indexOf(list);
  const all = [...index.rows.keys()];
  const agents = facetOf(index, "outcome") ? (facetOf(index, "agent")?.values ?? []) : [];
  const hasSubjects = (facetOf(index, "subject")?.values.length ?? 0) > 1;
  /** @param {number} row @returns {Changes} */
  const fileOf = (row) => ({
    subject: (hasSubjects && valueAt(index, "subject", row)) || null,
    "location.path": valueAt(index, "location.path", row) ?? "(none)",
  });
  const files = [...grouped(all, (row) => JSON.stringify(fileOf(row))).values()].map((rows) => ({
    rows,
    filter: fileOf(rows[0]),
    cases: new Set(rows.map((row) => index.rows[row][0])).size,
  }));
  files.sort((first, second) => second.cases - first.cases);

  /** @param {number[]} rows @param {string} field @param {string} value */
  const having = (rows, field, value) => rows.filter((row) => valueAt(index, field, row) === value);
  /** @param {number[]} rows @param {Changes} filter */
  const passes = (rows, filter) => {
    const passed = having(rows, "outcome", "pass").length;
    const judged = passed + having(rows, "outcome", "fail").length;
    const link = linkTo(run, { view: list.name, ...filter }, `${whole(passed)} of ${whole(judged)}`);
    return judged > 0 ? [link, " ", exposureMark(having(rows, "reference_exposed", "true").length)] : "–";
  };
  const lines = files.map(({ rows, filter, cases }) => {
    const name = Object.values(filter).filter(Boolean).join(": ");
    const types = [...new Set(rows.map((row) => valueAt(index, "bug_type", row)))].filter(Boolean).join(", ");
    const results = agents.map((agent) => passes(having(rows, "agent", agent), { ...filter, agent }));
    const link = make("span", "path", linkTo(run, { view: list.name, ...filter }, breakable(name)));
    return [link, whole(cases), ...(agents.length > 0 ? results : [types])];
  });
  const about =
    agents.length > 0 && quiet("A cell says how many of an agent's results passed. Those in error are left out.");
  return section(
    "Cases by file",
    about,
    table(["File", "Cases", ...(agents.length > 0 ? agents : ["Bug types"])], lines),
  );
}
