// Builds elements. Strings only ever become text nodes, so nothing that a user or a model wrote is read as markup.

/** @param {Element} parent @param {Child} child */
function appendTo(parent, child) {
  if (Array.isArray(child)) {
    for (const inner of child) {
      appendTo(parent, inner);
    }
  } else if (child) {
    parent.append(child);
  }
}

/** @param {Element} parent @param {Child[]} children */
function fill(parent, ...children) {
  parent.replaceChildren();
  appendTo(parent, children);
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {Child[]} children
 */
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  if (classes) {
    element.className = classes;
  }
  appendTo(element, children);
  return element;
}

/** @param {string} title @param {Child[]} children */
function section(title, ...children) {
  return make("section", "", make("h2", "", title), children);
}

/** @param {Child[]} children */
function quiet(...children) {
  return make("p", "quiet", children);
}

/** Its content is built when it is first opened. @param {Child} summary @param {() => Child} content */
function fold(summary, content) {
  const details = make("details", "", make("summary", "", summary));
  details.addEventListener("toggle", () => appendTo(details, content()), { once: true });
  return details;
}

/** Lets the keyboard scroll an element that may be wider than the screen. @param {HTMLElement} element */
function scrollable(element) {
  element.tabIndex = 0;
  element.classList.add("scrolls");
  return element;
}

/** A sentence in which backticks mark code. @param {string} text */
function sentence(text) {
  return text.split("`").map((piece, place) => (place % 2 ? make("code", "", piece) : piece));
}

/** Lets a narrow screen break a long name or path at its joints. @param {string} text */
function breakable(text) {
  return text
    .split(/(?<=[/:])(?=\w)|(?<=[a-z]_)(?=[a-z])/i)
    .map((piece, place) => [place > 0 && make("wbr", ""), piece]);
}

/** @param {[Child, Child][]} pairs @param {string} [classes] */
function definitions(pairs, classes = "facts") {
  const pair = (/** @type {[Child, Child]} */ [name, value]) =>
    make("div", "", make("dt", "", name), make("dd", "", value));
  return pairs.length > 0 && make("dl", classes, pairs.map(pair));
}

const MARKS = new Map([
  ["pass", "✓"],
  ["fail", "✗"],
  ["error", "!"],
]);

/** An outcome has a sign and a word as well as a colour. @param {string | undefined} text */
function badge(text) {
  const mark = MARKS.get(text ?? "");
  return text ? make("span", mark ? `badge ${text}` : "badge", mark ? `${mark} ${text}` : text) : null;
}

/** @param {number} [count] */
function exposureMark(count) {
  return count ? make("span", "badge exposed", `⚠ ${whole(count)} reference exposed`) : null;
}

/** @param {number} number */
function whole(number) {
  return number.toLocaleString("en");
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number | null} share */
function percent(share) {
  return share === null ? "–" : `${(share * 100).toFixed(1)}%`;
}

/** A difference of two shares, in percentage points. @param {number | null} difference */
function points(difference) {
  return difference === null ? "–" : `${difference < 0 ? "−" : "+"}${Math.abs(difference * 100).toFixed(1)}`;
}
