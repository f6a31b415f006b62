// Shows the blocks that entries and outputs are made of.

/** @typedef {"h2" | "h3" | "h4"} Level */

/** @param {Run} run @param {[string, boolean, Block | null][]} gates */
function gateList(run, gates) {
  const items = gates.map(([name, ok, log]) => {
    const description = lookUp(run.gates, name);
    return make(
      "li",
      ok ? "passed" : "refused",
      make("span", "mark", ok ? "✓" : "✗"),
      make("span", "gate", name, make("span", ok ? "unseen" : "", ok ? " passed" : " refused")),
      make("div", "", description && sentence(description), log && blockOf(run, log, "h4")),
    );
  });
  return [
    quiet("Each gate asks for what its line says. The first one to refuse ends the list."),
    make("ol", "gates", items),
  ];
}

/** @param {Run} run @param {Block} block @param {Level} level @returns {Child} */
function contentOf(run, block, level) {
  const inner = level === "h2" ? "h3" : "h4";
  switch (block.kind) {
    case "prose":
      return make("p", "prose", block.body);
    case "code":
      return make("pre", "wrapped", block.body);
    case "diff":
      return diffOf(block.body);
    case "excerpt":
      return excerptOf(block.body);
    case "facts":
      return definitions(block.body.map(([name, value]) => [breakable(name), value]));
    case "table":
      return fieldTable(run, block.body);
    case "gates":
      return gateList(run, block.body);
    case "turns": {
      const turns = block.body.map(([role, turn]) => make("li", role, blockOf(run, turn, "h4")));
      return make("ol", "turns", turns);
    }
    case "group":
      return block.body.map((member) => blockOf(run, member, inner));
  }
}

/** @param {Run} run @param {Block} block @param {Level} level @returns {HTMLElement} */
function blockOf(run, block, level) {
  const note = block.note && make("span", "", breakable(block.note));
  const about = (note || block.file) && make("p", "about", note, " ", block.file && fileLink(run, block.file));
  if (block.folded) {
    return fold(block.title, () => [about, contentOf(run, block, level)]);
  }
  const heading = make("div", "heading", block.title && make(level, "", block.title), about);
  return make("section", "", heading, contentOf(run, block, level));
}
