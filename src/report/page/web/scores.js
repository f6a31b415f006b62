// How the agents did: the leaderboard, pass@k, and the paired comparisons.

/** @param {Bar} bar @param {Child} label @returns {Estimate} */
function estimateOf(bar, label) {
  const rate = /** @type {Rate} */ (bar.rate);
  const errors = rate.errors > 0 ? `, and ${whole(rate.errors)} in error` : "";
  const detail = `${whole(rate.passes)} of ${whole(rate.trials)} passed${errors}`;
  return { label, value: rate.rate, interval: rate.interval, detail, exposed: bar.exposed };
}

/** The filter that keeps the results of a bar's agent and setting. @param {Bar} bar @returns {Changes} */
function entrantFilter(bar) {
  const value = (/** @type {string} */ field) =>
    bar.rate?.group[field] === undefined ? null : String(bar.rate.group[field]);
  return { view: "results", agent: value("agent"), setting: value("setting") };
}

/** Entrants with one rate share a rank. @param {Run} run */
function rankedPlot(run) {
  const bars = run.figures.leaderboard;
  const estimates = bars.map((bar) => {
    const rank = bars.findIndex((other) => other.rate?.rate === bar.rate?.rate) + 1;
    const isRanked = bars.length > 1 && bar.rate?.rate !== null;
    const name = linkTo(run, entrantFilter(bar), breakable(bar.label || "All results"));
    return estimateOf(bar, [isRanked && make("span", "rank", `${rank}. `), name]);
  });
  return bars.length > 0 && intervalPlot(estimates);
}

/** @param {Run} run */
function spending(run) {
  const known = (/** @type {number | null} */ value, digits = 0) => value?.toFixed(digits) ?? "-";
  const rows = run.figures.scores.map(({ name, reward, tokens, cost, format_slips }) => [
    name,
    known(reward, 4),
    known(tokens),
    known(cost, 4),
    known(format_slips),
  ]);
  const header = ["entrant", "reward", "tokens", "dollars", "format_slips"];
  return rows.length > 0 && fold("Rewards, tokens and cost", () => fieldTable(run, [header, ...rows]));
}

/** @param {Run} run */
function leaderboard(run) {
  const count = run.figures.leaderboard.length;
  const weights = run.figures.scores.length > 0 && " Each case weighs the same, however many rollouts it has.";
  const how = quiet(
    "A dot is a pass rate, and its line is the 95% interval. Results in error count neither way.",
    weights,
  );
  return count > 0 && section(count > 1 ? "Leaderboard" : "Pass rate", rankedPlot(run), how, spending(run));
}

/** @param {Run} run @param {string} name */
function exposedOf(run, name) {
  return run.figures.leaderboard.find((bar) => bar.label === name)?.exposed;
}

/** @param {Run} run @param {"pass_at_k" | "pass_all_k"} measure @param {boolean} errorsFail */
function kPlot(run, measure, errorsFail) {
  const sign = measure === "pass_at_k" ? "@" : "^";
  const rank = (/** @type {Score} */ score) => run.figures.leaderboard.findIndex((bar) => bar.label === score.name);
  const ranked = [...run.figures.scores].sort((first, second) => rank(first) - rank(second));
  const estimates = ranked.flatMap((score) => {
    const kept = score.by_k.filter((at) => at.errors_fail === errorsFail);
    return kept.map((at) => ({
      label: [breakable(score.name), score.name && " · ", `pass${sign}${at.k}`],
      value: at[measure],
      interval: at[`${measure}_interval`],
      detail: counted(at.cases, "case"),
      exposed: exposedOf(run, score.name),
    }));
  });
  return intervalPlot(estimates);
}

/** @param {Run} run */
function passAtK(run) {
  const { scores } = run.figures;
  if (!scores.some((score) => score.by_k.some((at) => at.k > 1))) {
    return null;
  }
  const strictly = () => [kPlot(run, "pass_at_k", true), kPlot(run, "pass_all_k", true)];
  return section(
    "With several tries",
    quiet(
      "A rollout is one try at a case. pass@k is the chance that at least one of k rollouts passes. A case with fewer than k verdicts is left out.",
    ),
    kPlot(run, "pass_at_k", false),
    fold("pass^k: the chance that all of k rollouts pass", () => kPlot(run, "pass_all_k", false)),
    scores.some((score) => score.errors > 0) && fold("With errors counted as failures", strictly),
  );
}

/** @param {Run} run @param {Pairing} pairing @param {[string, Paired]} pair @returns {Estimate} */
function differenceOf(run, { compared }, [within, given]) {
  const pair = betterFirst(given);
  /** @param {string} side */
  const entrant = (side) => (compared === "agent" ? [side, within] : [within, side]).filter(Boolean).join(" · ");
  const p = pair.holm_p === null ? "" : `Holm's p = ${Number(pair.holm_p.toPrecision(3))}`;
  const wins = `Better on ${whole(pair.first_better)} and worse on ${whole(pair.second_better)}`;
  return {
    label: [
      breakable(pair.first),
      make("span", "quiet", " against "),
      breakable(pair.second),
      within && ` (${within})`,
    ],
    value: pair.difference,
    interval: pair.interval,
    detail: [`${wins} of ${counted(pair.cases, "case")}. `, make("span", "interval", p)],
    exposed: (exposedOf(run, entrant(pair.first)) ?? 0) + (exposedOf(run, entrant(pair.second)) ?? 0),
  };
}

/** @param {Paired} pair @returns {Paired} */
function betterFirst(pair) {
  if (pair.difference === null || pair.difference >= 0) {
    return pair;
  }
  return {
    ...pair,
    first: pair.second,
    second: pair.first,
    first_better: pair.second_better,
    second_better: pair.first_better,
    difference: -pair.difference,
    interval: pair.interval && [-pair.interval[1], -pair.interval[0]],
  };
}

const MOST_OPEN_PAIRS = 6;

/** @param {Run} run @param {Pairing} pairing */
function comparison(run, pairing) {
  const pairs = pairing.pairs.filter(([, pair]) => pair.cases > 0);
  const content = () => [
    intervalPlot(
      pairs.map((pair) => differenceOf(run, pairing, pair)),
      DIFFERENCES,
    ),
    quiet(
      "A dot is the first one's rate less the second one's, in percentage points, and its line is the 95% interval. ",
      "Holm's p is how often equals would differ by as much, corrected for the number of pairs.",
    ),
  ];
  const title = `${pairing.compared === "agent" ? "Agents" : "Settings"} compared on the same cases`;
  return (
    pairs.length > 0 &&
    section(title, pairs.length > MOST_OPEN_PAIRS ? fold(counted(pairs.length, "pair"), content) : content())
  );
}
