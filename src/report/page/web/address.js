// All that the reader has chosen is in the address after `#`, so a link or a reload gives the same view.

function address() {
  return new URLSearchParams(location.hash.slice(1));
}

/** @param {URLSearchParams} start @param {Changes} changes */
function hashOf(start, changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) {
      start.delete(key);
    } else {
      start.set(key, value);
    }
  }
  return `#${start}`;
}

/** @param {string} href @param {Child[]} children */
function anchor(href, ...children) {
  const element = make("a", "", children);
  element.href = href;
  return element;
}

/** A link that keeps the rest of the address, such as the filters. @param {Changes} changes @param {Child[]} children */
function linkWithin(changes, ...children) {
  return anchor(hashOf(address(), changes), children);
}

/** A link to a view of a run that starts afresh. @param {Run} run @param {Changes} changes @param {Child[]} children */
function linkTo(run, changes, ...children) {
  return anchor(hashOf(new URLSearchParams(), { run: run.folder || null, ...changes }), children);
}

/** Changes the address without drawing the page again. @param {Changes} changes */
function remember(changes) {
  history.replaceState(null, "", hashOf(address(), changes));
}

/** A link to a file of the run folder. It is relative, so no name can make it lead to a host. @param {Run} run @param {string} file */
function fileLink(run, file) {
  const parts = [".", ...`${run.way}/${file}`.split("/").filter(Boolean).map(encodeURIComponent)];
  const link = anchor(parts.join("/"), "The whole file");
  link.title = file;
  return link;
}

/** @param {HTMLElement} link @param {boolean} isCurrent */
function current(link, isCurrent) {
  link.ariaCurrent = isCurrent ? "true" : null;
  return link;
}
