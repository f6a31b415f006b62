// How the run was made: its params, its models and its steps.

const LONGEST_STEP_NAME = 18;

/** @param {string} tag @param {Record<string, string | number>} attributes @param {Child[]} children */
function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, String(value));
  }
  appendTo(element, children);
  return element;
}

/** @param {Drawing} drawing */
function drawn({ size, node_size: [width, height], nodes, edges, gates }) {
  const lines = edges.map(([x1, y1, x2, y2]) =>
    shape("path", { d: `M${x1} ${y1}C${x1} ${y1 + 20} ${x2} ${y2 - 20} ${x2} ${y2}` }),
  );
  const boxes = nodes.map(({ name, label, at, is_flow }) =>
    shape(
      "g",
      { transform: `translate(${at[0]} ${at[1]})` },
      shape("title", {}, label),
      shape("rect", { class: is_flow ? "flow" : "step", width, height, rx: 5 }),
      shape("text", { x: width / 2, y: 19 }, name.slice(0, LONGEST_STEP_NAME)),
    ),
  );
  const about = { role: "img", "aria-label": "The steps, and which needs which", width: size[0], height: size[1] };
  const lists = gates.map(([name, names]) => make("p", "", `The gates of ${name}: ${names.join(" → ")}`));
  return [scrollable(make("div", "", shape("svg", about, lines, boxes))), lists];
}

/** @param {Run} run */
function planView(run) {
  const [own, ...flows] = run.drawings;
  const inner = () => flows.map((flow) => fold(flow.title, () => drawn(flow)));
  return [
    run.models.length > 0 &&
      section("Models", table(["Model", "Calls", "Tokens in", "Tokens out", "Cost"], run.models)),
    section("Params", definitions(run.params) || quiet("The spec has none.")),
    own && section("Steps", drawn(own), flows.length > 0 && fold("The flows that these steps use", inner)),
  ];
}
