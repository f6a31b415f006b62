// Draws the view that the address names, at the start and whenever the address changes.

const pageHeader = /** @type {HTMLElement} */ (document.querySelector("header"));
const pageMain = /** @type {HTMLElement} */ (document.querySelector("main"));
// The names of lists are those of files, so they cannot hold a slash.
const FILES_VIEW = "/files";
const PLAN_VIEW = "/plan";

/** @param {Run} run @param {string | null} view */
function headerOf(run, view) {
  /** @param {string | null} name @param {Child[]} children */
  const tab = (name, ...children) => current(linkTo(run, { view: name }, children), name === view);
  const above = report.runs
    .filter((other) => isBelow(run, other))
    .map((other) => linkTo(other, {}, `← ${other.title}`));
  const tabs = [
    tab(null, "Overview"),
    run.lists.map((list) => tab(list.name, list.title, " ", make("span", "quiet", whole(list.count)))),
    run.lists.some((list) => list.has_files) && tab(FILES_VIEW, "Files"),
    tab(PLAN_VIEW, "How it was run"),
  ];
  return [
    above.length > 0 && make("nav", "choices", above),
    make("h1", "", breakable(run.title)),
    make("nav", "tabs", tabs),
  ];
}

/** @param {Run} run @param {string | null} view @param {string | null} entry @returns {Promise<Child>} */
async function viewOf(run, view, entry) {
  const list = run.lists.find((other) => other.name === view);
  const located = run.lists.find((other) => other.has_files);
  if (list) {
    return entry === null ? listView(run, list) : entryView(run, list, entry);
  }
  if (view === FILES_VIEW && located) {
    return filesView(run, located);
  }
  return view === PLAN_VIEW ? planView(run) : overview(run);
}

/** Puts the keyboard where the reader left off: on the same control, on the entry that was open, or else at the start. @param {string} selector */
function refocus(selector) {
  const target = selector && pageMain.querySelector(selector);
  if (target instanceof HTMLElement) {
    target.focus();
  } else {
    pageMain.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
}

/** @param {boolean} isFirst */
async function drawPage(isFirst) {
  const { hash } = location;
  const chosen = address();
  const run = report.runs.find((other) => other.folder === chosen.get("run")) ?? report.runs[0];
  pageMain.ariaBusy = "true";
  explainedTerms.clear();
  const content = await viewOf(run, chosen.get("view"), chosen.get("entry"));
  if (hash !== location.hash) {
    return;
  }
  const openRow = pageMain.querySelector("div[data-row]")?.getAttribute("data-row");
  const wasChoosing = document.activeElement?.matches("select[name=beside]");
  document.title = [chosen.get("entry"), run.title].filter(Boolean).join(" · ");
  fill(pageHeader, headerOf(run, chosen.get("view")));
  fill(pageMain, content);
  if (!isFirst) {
    refocus(wasChoosing ? "select[name=beside]" : openRow ? `a[data-row="${openRow}"]` : "");
  }
  pageMain.ariaBusy = "false";
}

/** @param {unknown} error */
function showFault(error) {
  const advice = "This page cannot be shown. The file may be cut short, or the browser may be from before 2024.";
  fill(pageMain, make("p", "warning fault", `${advice} (${error})`));
  pageMain.ariaBusy = "false";
}

async function startPage() {
  Object.assign(report, await part("head"));
  pageMain.tabIndex = -1;
  addEventListener("hashchange", () => drawPage(false).catch(showFault));
  await drawPage(true);
}

startPage().catch(showFault);
