// The cases in the chosen order, as a table or as a gallery.
const ROWS = { table: 50, drawn: 50, gallery: 8 };

function searchedText(position) {
  const faults = runs.flatMap((run) => faultsOf(run, position).map(faultText));
  return [...cases[position], ...faults].join("\n").toLowerCase();
}

// Smaller keys come first, and a case with none comes last. Under "worst" the failures lead.
function sortKey(position) {
  const [run, worse] = [chosenRun(), towardsWorse(state.metric)];
  const isAgainstBaseline = state.order === "loss" || state.order === "gain";
  const value = isAgainstBaseline ? differenceOf(run === runs[0] ? runs.at(-1) : run, state.metric, position) : valueOf(run, state.metric, position);
  const sign = state.order === "worst" || state.order === "loss" ? -1 : 1;
  const failure = isAgainstBaseline || !hasFailed(run, position) ? 0 : sign;
  return state.order === "name" ? [0, position] : [failure, value == null ? Number.MAX_VALUE : sign * worse * value];
}

function listedCases() {
  const words = state.find.toLowerCase().split(/\s+/).filter(Boolean);
  const isFound = (position) => words.every((word) => searchedText(position).includes(word));
  const found = data.order.filter((position) => isFound(position) && (state.show === "table" || hasPreview(position)));
  const keys = new Map(found.map((position) => [position, sortKey(position)]));
  return found.sort((a, b) => keys.get(a)[0] - keys.get(b)[0] || keys.get(a)[1] - keys.get(b)[1]);
}

const caseLink = (position) => element("a", { href: caseAddress(cases[position][0]) }, cases[position][0]);

function valueCell(run, metric, position) {
  const statuses = distinct(faultsOf(run, position).map(([status]) => statusName(status)));
  const badges = statuses.map((status) => element("span", { className: status === statusName("ok") ? "badge" : "badge failed" }, status));
  const value = valueOf(run, metric, position);
  return badges.length && value == null ? badges : [...badges, " ", shown(value)];
}

function differenceCell(run, metric, position) {
  const difference = differenceOf(run, metric, position);
  const className = difference && metrics[metric].direction ? (difference * towardsWorse(metric) > 0 ? "worse" : "better") : "";
  return element("span", { className }, (difference > 0 ? "+" : "") + shown(difference));
}

const runLabel = (run) => [element("i", { className: "swatch", style: `background: ${run.colour}` }), run.name];

function listTable(listed) {
  const { metric } = state;
  const drawnMark = (position) => (!IS_SERVED && hasPreview(position) ? [element("span", { className: "hint", title: "It is drawn in this report" }, " ▸")] : []);
  const columns = [{ label: data.noun, of: (position) => [caseLink(position), ...drawnMark(position)] }];
  if (cases.some(([, , group]) => group)) columns.push({ label: "group", of: (position) => cases[position][2] });
  for (const run of runs) columns.push({ label: runLabel(run), className: "number", of: (position) => valueCell(run, metric, position) });
  for (const run of runs.slice(1)) {
    const label = runs.length > 2 ? `${run.name} − baseline` : "difference";
    columns.push({ label, className: "number", of: (position) => differenceCell(run, metric, position) });
  }
  const reasonOf = (position) => [chosenRun(), ...runs].flatMap((run) => faultsOf(run, position))[0]?.[1].replaceAll("`", "") ?? "";
  if (listed.some(reasonOf)) columns.push({ label: "reason", className: "reason", of: reasonOf });
  return tableOf(columns, listed);
}

// A column for each method, headed by its name and its value.
function methodColumns(position) {
  const columns = runs.map((run) => {
    const difference = run === runs[0] || !differenceOf(run, state.metric, position) ? [] : [differenceCell(run, state.metric, position)];
    const value = element("span", { className: "value" }, ...valueCell(run, state.metric, position), " ", ...difference);
    return element("div", { className: "method" }, element("h3", {}, element("span", {}, ...runLabel(run)), value));
  });
  return element("div", { className: "methods", style: `--count: ${runs.length}` }, ...columns);
}

function galleryRow(position) {
  const columns = methodColumns(position);
  const filled = previewsOf(position, state.metric, state.seed).then((previews) => previews.forEach(({ panels, note }, at) => {
    const column = columns.children[at];
    const link = column.appendChild(element("a", { className: "panels", href: caseAddress(cases[position][0]) }));
    for (const panel of panels.filter(({ kind }) => kind === "picture")) drawPicture(link, panel);
    if (!link.children.length) column.append(hint(faultsOf(runs[at], position).map(faultText)[0] ?? note));
  }));
  return { row: element("div", { className: "gallery" }, element("h2", {}, `${data.noun} `, caseLink(position)), columns), filled };
}

async function drawList() {
  const listed = listedCases();
  const length = Number(state.rows) || ROWS[state.show];
  const count = `${listed.length.toLocaleString("en")} of ${cases.length.toLocaleString("en")} ${data.noun}s.`;
  const drawn = state.show === "table" ? "▸ marks those that this report draws." : "These are the ones that this report draws.";
  byId("found").textContent = SHOWS.some(([show]) => show === "drawn") ? `${count} ${drawn} vitruv view draws them all.` : count;
  byId("more").hidden = listed.length <= length;
  byId("more").onclick = () => {
    remember({ rows: 2 * length });
    render();
  };
  if (state.show !== "gallery") return byId("list").replaceChildren(listTable(listed.slice(0, length)));
  const rows = listed.slice(0, length).map(galleryRow);
  byId("list").replaceChildren(...rows.map(({ row }) => row));
  await Promise.all(rows.map(({ filled }) => filled));
}
