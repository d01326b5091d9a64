// One case: a column for each method, the charts that they share, and all their values.
const MOST_FAULTS = 3;
const FIRST_CHARTS = 3;
let stage = null;
let opening = null;

function closeCase() {
  if (stage) stage.isOver = true;
  stage = opening = null;
}

// Returns the position of the next case, if there is one.
function drawSteps(position) {
  const listed = listedCases();
  const place = listed.indexOf(position);
  byId("place").textContent = place < 0 ? "" : `${place + 1} of ${listed.length.toLocaleString("en")}`;
  for (const [id, neighbour] of [["previous", listed[place - 1]], ["next", listed[place + 1]]]) {
    if (neighbour === undefined) byId(id).removeAttribute("href");
    else byId(id).href = caseAddress(cases[neighbour][0]);
  }
  return listed[place + 1];
}

function valuesTable(position) {
  const known = data.listed.filter((metric) => runs.some((run) => valueOf(run, metric, position) != null));
  const label = (metric) => element(metric === state.metric ? "b" : "a", { href: addressOf({ metric }), title: metrics[metric].meaning }, metrics[metric].label);
  return tableOf([
    { label: "metric", of: label },
    ...runs.map((run) => ({ label: runLabel(run), className: "number", of: (metric) => shown(valueOf(run, metric, position)) })),
    ...(runs.length === 2 ? [{ label: "difference", className: "number", of: (metric) => differenceCell(runs[1], metric, position) }] : []),
  ], known);
}

// Returns the column's playbacks, for the stage.
function fillColumn(column, run, position, { panels, seed, note }) {
  const faults = faultsOf(run, position);
  const [moving, still] = range(2).map(() => column.appendChild(element("div", { className: "panels" })));
  for (const panel of panels) STILL_PANELS[panel.kind]?.(still, panel);
  column.append(...faults.slice(0, MOST_FAULTS).map((fault) => element("p", { className: "warning" }, faultText(fault))));
  if (faults.length > MOST_FAULTS) column.append(hint(`${faults.length - MOST_FAULTS} more seeds have a fault.`));
  if (note) column.append(element("p", { className: "note" }, note.replaceAll("`", "")));
  if (seed) column.append(hint(`This is seed ${seed}. The values are means over all seeds.`));
  return panels.filter((panel) => panel.kind === "playback" && panel.frames.length).map((playback) => ({ run, playback, parent: moving }));
}

async function drawCase() {
  const [body, position] = [byId("case-body"), positions.get(state.case)];
  const ticket = (opening = {});
  byId("case-name").textContent = `${data.noun} ${state.case}`;
  byId("seeds").hidden = !IS_SERVED || data.seeds.length < 2;
  const next = drawSteps(position);
  if (position === undefined) return body.replaceChildren(hint(`These runs have no such ${data.noun}.`));
  body.classList.add("waiting");
  const [previews] = await Promise.all([previewsOf(position, state.metric, state.seed), inTurn(() => {})]);
  if (opening !== ticket) return;

  const [columns, controls, charts] = [methodColumns(position), element("div"), element("div", { className: "grid" })];
  clear(body);
  body.classList.remove("waiting");
  body.append(columns, controls, charts, valuesTable(position));
  if (!hasPreview(position) && SHOWS.some(([show]) => show === "drawn")) {
    controls.append(hint(`This report does not draw this ${data.noun}. vitruv view draws them all, and vitruv report --case adds one.`));
  }
  const views = runs.flatMap((run, at) => fillColumn(columns.children[at], run, position, previews[at]));
  const own = (stage = views.length ? new Stage(views, controls) : null);
  const plots = drawCharts(charts, previews, state.charts === "all" ? Infinity : FIRST_CHARTS);
  await own?.draw();
  for (const area of await Promise.all(plots)) if (area.frames) own?.drive(area);
  if (IS_SERVED && next !== undefined) previewsOf(next, state.metric, state.seed);
}
