// A run's first view: what it found, and then the figures behind that.

/** @param {Run} run */
function findingOf(run) {
  const [headline, ...rest] = run.finding;
  const exposed = report.runs.filter((other) => isBelow(other, run) && other.warning).map((other) => other.folder);
  const inherited = `Some results of ${exposed.join(", ")} are \`reference_exposed\`, so rates that include them may be too high.`;
  return [
    headline && make("p", "finding", headline),
    rest.length > 0 && make("p", "", rest.join(" ")),
    run.warning && make("p", "warning", "⚠ ", sentence(run.warning)),
    exposed.length > 0 && make("p", "warning", "⚠ ", sentence(inherited)),
  ];
}

/** @param {Run} run @param {List} list @param {Index} index */
function verdictCounts(run, list, index) {
  const facet = facetOf(index, "verdict");
  if (!facet) {
    return null;
  }
  const counts = countsOf(facet, [...index.rows.keys()]).map((count, place) => {
    const value = facet.values[place];
    return { label: linkTo(run, { view: list.name, verdict: value }, breakable(value)), count };
  });
  return section("Verdicts", countPlot(counts), termsOf(facet.values));
}

/** @param {Run} run */
function troubles(run) {
  const shortfalls = run.shortfalls.map((text) => make("li", "prose", text));
  const errors = () => definitions(run.errors);
  return (
    shortfalls.length + run.errors.length > 0 &&
    section(
      "What fell short",
      shortfalls.length > 0 && make("ul", "", shortfalls),
      run.errors.length > 3 ? fold(counted(run.errors.length, "error"), errors) : run.errors.length > 0 && errors(),
    )
  );
}

/** @param {Run} run */
function rejections(run) {
  const isListed = run.lists.some((list) => list.name === "rejected");
  const rows = run.rejections.map(({ gate, reason, count }) => [
    whole(count),
    isListed ? linkTo(run, { view: "rejected", gate }, gate) : gate,
    make("span", "long", reason),
  ]);
  const about = quiet(
    "A candidate is a possible case or task. It is kept only if it passes every check, and a check is called a gate.",
  );
  return rows.length > 0 && figure("Why candidates were rejected", table(["Count", "Gate", "Reason"], rows), about);
}

/** Most sites are never tried, so a bar for them would dwarf the others. @param {Chart} funnel */
function funnelFigure({ title, bars }) {
  const sites = bars.find((bar) => bar.label === "sites");
  const about =
    sites &&
    quiet(
      `The candidates come from ${counted(sites.count, "site")}. A site is a place in the code where a bug type fits.`,
    );
  return bars.length > 0 && figure(title, countPlot(bars.filter((bar) => bar !== sites)), about);
}

/** @param {Run} run */
function construction(run) {
  const { funnel, charts, transforms } = run.figures;
  const counts = charts.filter((chart) => varies(chart) && !chart.bars[0].rate);
  const kinds = [...counts, transforms].map((chart) => countFigure(run, chart)).filter(Boolean);
  const stages = [funnelFigure(funnel), rejections(run)].filter(Boolean);
  return [
    stages.length > 0 && section("What was kept, and what was not", make("div", "pair", stages)),
    kinds.length > 0 && section("What the cases are like", make("div", "columns", kinds)),
  ];
}

/** @param {[string, string | null]} child @returns {HTMLElement} */
function childCard([folder, problem]) {
  const child = report.runs.find((other) => other.folder === folder);
  if (!child) {
    return make("article", "card", make("h3", "", folder), make("p", "warning", problem));
  }
  const lists = child.lists.map((list) => linkTo(child, { view: list.name }, `${list.title} (${whole(list.count)})`));
  return make(
    "article",
    "card",
    make("h3", "", linkTo(child, {}, breakable(child.title))),
    make("p", "", child.finding.join(" ")),
    rankedPlot(child),
    make("p", "choices", make("span", "quiet", lookUp(child.totals, "Status")), lists),
    child.children.map(childCard),
  );
}

/** @param {Run} run */
async function overview(run) {
  const [list] = run.lists;
  // The overview of a large benchmark needs no index, and does not wait for one.
  const index = list && (list.name !== "cases" || list.count === 1) ? await indexOf(list) : undefined;
  const only = index?.rows.length === 1 && (await entryBody(run, index, 0, "h2"));
  const isGraded = list?.name === "results";
  const hasVerdicts = index && facetOf(index, "verdict");
  const isRepeat = (/** @type {Block} */ block) => hasVerdicts && block.title === "Verdicts";
  const output = run.output.filter((block) => !isRepeat(block)).map((block) => blockOf(run, block, "h2"));
  return [
    findingOf(run),
    definitions(run.totals, "totals"),
    hasVerdicts ? [verdictCounts(run, list, index), output] : !isGraded && only,
    leaderboard(run),
    isGraded && only,
    troubles(run),
    run.figures.pairings.map((pairing) => comparison(run, pairing)),
    passAtK(run),
    isGraded && index && rateBreakdowns(run, index),
    construction(run),
    !hasVerdicts &&
      (only && run.finding.length > 0 && output.length > 0 ? fold("The run's output", () => output) : output),
    run.children.length > 0 && section("Child runs", run.children.map(childCard)),
  ];
}
