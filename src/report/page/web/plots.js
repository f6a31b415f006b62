// Bars of counts, and estimates with their intervals on an axis. Every number that is drawn is also printed.

/** @typedef {{ low: number, high: number, ticks: string[], format: (value: number | null) => string }} Axis */

/** @type {Axis} */
const SHARES = { low: 0, high: 1, ticks: ["0%", "25%", "50%", "75%", "100%"], format: percent };
/** @type {Axis} */
const DIFFERENCES = { low: -1, high: 1, ticks: ["−100", "−50", "0", "+50", "+100"], format: points };

/** Both ends are shares of the track. @param {string} classes @param {number} from @param {number} to */
function stretch(classes, from, to) {
  const element = make("span", classes);
  element.style.left = `${from * 100}%`;
  element.style.width = `${(to - from) * 100}%`;
  return element;
}

/** @param {Interval | null} interval @param {Axis} [axis] */
function intervalText(interval, axis = SHARES) {
  return interval ? interval.map(axis.format).join(" to ") : "";
}

/** @param {Estimate} estimate @param {Axis} axis */
function estimateLine({ label, value, interval, detail, exposed }, axis) {
  const along = (/** @type {number} */ number) => (number - axis.low) / (axis.high - axis.low);
  const range = interval && stretch("range", along(interval[0]), along(interval[1]));
  const dot = value !== null && stretch("dot", along(value), along(value));
  const printed = [
    make("strong", "", value === null ? "no verdict" : axis.format(value)),
    " ",
    make("span", "interval", intervalText(interval, axis)),
    " ",
    exposureMark(exposed),
    make("span", "detail", detail),
  ];
  const parts = [make("div", "label", label), make("div", "track", range, dot), make("div", "figure", printed)];
  return make("div", "estimate", parts);
}

/** @param {Estimate[]} estimates @param {Axis} [axis] */
function intervalPlot(estimates, axis = SHARES) {
  const ticks = axis.ticks.map((text) => make("span", "", make("span", "", text)));
  const lines = estimates.map((estimate) => estimateLine(estimate, axis));
  return make("div", "plot", lines, make("div", "axis", ticks));
}

/** @param {{ label: Child, count: number }[]} counts */
function countPlot(counts) {
  const most = counts.reduce((highest, { count }) => Math.max(highest, count), 1);
  const lines = counts.map(({ label, count }) => [
    make("div", "label", label),
    make("div", "length", stretch("bar", 0, count / most)),
    make("div", "number", whole(count)),
  ]);
  return make("div", "counts", lines);
}

/** @param {string} title @param {Child[]} children */
function figure(title, ...children) {
  return make("figure", "", make("figcaption", "", title), children);
}
