// Diffs, and lines of sources and logs, with their numbers.

/** The number is drawn by the style, so copying the lines leaves it out. @param {string} classes @param {string} number @param {string} text */
function codeLine(classes, number, text) {
  const line = make("span", `line ${classes}`, text);
  line.dataset.number = number;
  return [line, "\n"];
}

/** @param {Child[]} lines */
function listing(...lines) {
  return scrollable(make("pre", "", make("code", "", lines)));
}

/** @param {Line[]} lines */
function excerptOf(lines) {
  const shown = lines.map(([number, text, standsOut], place) => {
    const missing = place === 0 ? 0 : number - lines[place - 1][0] - 1;
    const gap = missing > 0 && codeLine("gap", "", `… ${counted(missing, "line")} left out`);
    return [gap, codeLine(standsOut ? "telling" : "", String(number), text)];
  });
  return listing(shown);
}

/** Lines are numbered as in the new file, if the diff has numbers. @param {string} patch */
function diffOf(patch) {
  let number = Number.NaN;
  // What a hunk still lacks of each side. Inside one, `--- x` is a removed line and no header.
  const left = { before: 0, after: 0 };
  /** @param {string} text */
  const line = (text) => {
    const hunk = /^@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(text);
    if (hunk) {
      number = Number(hunk[2]) - 1;
      left.before = Number(hunk[1] ?? 1);
      left.after = Number(hunk[3] ?? 1);
      return codeLine("gap", "", text);
    }
    const isHeader = left.before <= 0 && left.after <= 0 && /^(--- |\+\+\+ |[^-+ ])/.test(text);
    if (isHeader || /^(diff |\\|\[)/.test(text)) {
      return codeLine("header", "", text);
    }
    left.before -= text.startsWith("+") ? 0 : 1;
    if (text.startsWith("-")) {
      return codeLine("removed", "", text);
    }
    left.after -= 1;
    number += 1;
    return codeLine(text.startsWith("+") ? "added" : "", Number.isNaN(number) ? "" : String(number), text);
  };
  return listing(patch.replace(/\n$/, "").split("\n").map(line));
}
