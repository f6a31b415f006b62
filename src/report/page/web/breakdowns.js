// Cases and pass rates by one field at a time. Each label leads to the rows that it stands for.

/** @param {Chart} chart */
function varies(chart) {
  return new Set(chart.bars.map((bar) => bar.value)).size > 1;
}

/** @param {Chart} chart */
function meaningOf(chart) {
  const meaning = lookUp(report.terms, chart.field ?? "");
  return meaning && quiet(sentence(meaning));
}

/** @param {Run} run @param {Chart} chart */
function countFigure(run, chart) {
  const { field } = chart;
  const label = (/** @type {Bar} */ bar) =>
    field ? linkTo(run, { view: "cases", [field]: bar.value }, bar.label) : bar.label;
  const counts = chart.bars.map((bar) => ({ label: label(bar), count: bar.count }));
  return counts.length > 0 && figure(chart.title, countPlot(counts), meaningOf(chart));
}

/** @param {Run} run @param {Chart} chart @param {Bar} bar @param {Child} text */
function barLink(run, chart, bar, text) {
  return linkTo(run, { ...entrantFilter(bar), [chart.field ?? ""]: bar.value }, text);
}

/** The chart's values down, and the agents across. @param {Run} run @param {Chart} chart @param {string[]} order */
function crossTable(run, chart, order) {
  const byAgent = grouped(chart.bars, (bar) => String(bar.rate?.group.agent));
  /** @param {Bar | undefined} bar */
  const cell = (bar) => {
    if (!bar?.rate) {
      return "–";
    }
    const { rate, passes, trials } = bar.rate;
    const counts = make("span", "quiet", ` ${whole(passes)} of ${whole(trials)}`);
    const content = make("span", "heat", barLink(run, chart, bar, percent(rate)), counts, exposureMark(bar.exposed));
    content.style.setProperty("--share", String(rate ?? 0));
    return content;
  };
  const rows = order.map((value) => [
    value,
    ...[...byAgent.values()].map((bars) => cell(bars.find((bar) => bar.value === value))),
  ]);
  return byAgent.size > 1 && table([chart.title.replace("Pass rate by ", ""), ...byAgent.keys()], rows);
}

/** @param {Run} run @param {Chart} chart @param {Index} index */
function rateFigure(run, chart, index) {
  const order = facetOf(index, chart.field ?? "")?.values ?? [...new Set(chart.bars.map((bar) => bar.value))];
  const plot = () =>
    intervalPlot(chart.bars.map((bar) => estimateOf(bar, barLink(run, chart, bar, breakable(bar.label)))));
  const crossed = crossTable(run, chart, order);
  return figure(chart.title, meaningOf(chart), crossed, crossed ? fold("The same with intervals", plot) : plot());
}

/** One chart is on show at a time, since each has a line for every agent and value. @param {Run} run @param {Index} index */
function rateBreakdowns(run, index) {
  const charts = run.figures.charts.filter((chart) => chart.field !== "agent" && varies(chart));
  const shown = make("div", "");
  const buttons = charts.map((chart) => make("button", "", chart.title.replace("Pass rate by ", "")));
  /** @param {Chart} chosen */
  const show = (chosen) => {
    fill(shown, rateFigure(run, chosen, index));
    for (const [place, button] of buttons.entries()) {
      button.ariaPressed = String(charts[place] === chosen);
    }
  };
  for (const [place, button] of buttons.entries()) {
    button.addEventListener("click", () => {
      remember({ by: charts[place].field });
      show(charts[place]);
    });
  }
  const having = (/** @type {string | null} */ field) => charts.find((chart) => chart.field === field);
  const first = having(address().get("by")) ?? having("rung") ?? charts[0];
  if (!first) {
    return null;
  }
  show(first);
  return section("Where the agents pass and fail", make("div", "choices", buttons), shown);
}
