// Draws a report's charts, and fits charts and tables to the screen.

// `ast` interprets expressions, so that the page's policy need not allow eval.
const OPTIONS = {mode: "vega-lite", renderer: "svg", actions: false, ast: true};
const PHONE = 520, NARROWEST_PLOT = 90;

// Labels of at most `most` characters, no two alike. A long name loses its middle; names that
// would then be the same lose instead the start that they share.
function shorten(names, most, skip = 0) {
  const half = (most - 1) >> 1;
  const cut = text => text.length > most ? text.slice(0, half) + "…" + text.slice(-half) : text;
  const groups = Map.groupBy(names, name => cut(skip ? "…" + name.slice(skip) : name));
  return [...groups].flatMap(([label, same]) => {
    if (same.length === 1) return [["=" + same[0], label]];
    let shared = skip;
    while (same.every(name => name[shared] === same[0][shared])) shared++;
    return shorten(same, most, Math.max(shared - 3, skip + 1));
  });
}

// A Vega expression that gives each text in the chart's data its short label.
function labels(spec, most) {
  const values = Object.values(spec.datasets ?? {}).flat().flatMap(Object.values);
  const long = new Set(values.filter(value => typeof value === "string" && value.length > most));
  const short = JSON.stringify(Object.fromEntries(shorten([...long], most)));
  return `${short}['=' + datum.value] || (datum.label)`;
}

async function draw(place) {
  const spec = JSON.parse(document.getElementById("spec-" + place.dataset.spec).textContent);
  // A chart in a closed fold has no width of its own.
  const room = document.querySelector("main > *").clientWidth, config = spec.config ??= {};
  if (spec.width === "container") spec.width = room;
  const set = (part, values) => config[part] = {...config[part], ...values};
  if (room < PHONE) {
    set("legend", {columns: 2, labelLimit: 120, titleLimit: 200, gradientLength: 160});
    set("axis", {labelLimit: 105, labelFontSize: 11, titleLimit: 230});
    set("axisQuantitative", {tickCount: 4});
    set("axisDiscrete", {labelLimit: 135});
    set("header", {labelLimit: 230, labelFontSize: 11, labelExpr: labels(spec, 34)});
    set("title", {limit: room - 20});
    set("view", {continuousWidth: 230, discreteWidth: 230});
    if (spec.columns) spec.columns = 1;
  }
  set("axisDiscrete", {labelExpr: labels(spec, room < PHONE ? 17 : 42)});
  await vegaEmbed(place, spec, OPTIONS);
  const excess = place.querySelector("svg").width.baseVal.value - room;
  if (excess > 0) {
    const wide = config.view?.continuousWidth ?? 300, across = spec.columns ?? 1;
    const width = Math.max(NARROWEST_PLOT, wide - excess / across - 2);
    set("view", {continuousWidth: width, discreteWidth: width});
    await vegaEmbed(place, spec, OPTIONS);
  }
}

// On a phone, a wide or cramped table shows each row as a list of labelled values.
function fit(box) {
  const table = box.querySelector("table");
  box.classList.remove("stacked");
  if (!table || box.clientWidth >= PHONE) return;
  const cells = [...table.querySelectorAll("tbody td")];
  const cramped = cells.some(td => td.parentNode.cells.length > 2 && td.textContent.length > 30);
  if (!cramped && box.scrollWidth <= box.clientWidth + 1) return;
  const headings = [...table.querySelectorAll("thead th")];
  for (const cell of cells) {
    const ids = cell.headers.split(" ");
    const heading = headings.find(th => ids.includes(th.id)) ?? headings[cell.cellIndex];
    cell.dataset.label = heading?.textContent.trim() ?? "";
    cell.classList.toggle("blank", ["–", ""].includes(cell.textContent.trim()));
  }
  box.classList.add("stacked");
}

const fitAll = () => document.querySelectorAll(".scroll").forEach(fit);
addEventListener("resize", fitAll);
addEventListener("toggle", fitAll, true);
fitAll();
for (const place of document.querySelectorAll("[data-spec]")) {
  draw(place)
    .catch(error => { place.textContent = "This chart could not be drawn."; console.error(error); })
    .finally(() => place.dataset.done = "yes");
}
