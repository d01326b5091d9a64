// Plots. Text from a run is escaped, since plotly reads markup. A name is wrapped and never shortened.
const plain = (text) => String(text).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");
const wrapped = (text, width = 42) =>
  (text.match(new RegExp(`\\S.{0,${width}}(?=\\s|$)|\\S{1,${width}}`, "g")) ?? []).map(plain).join("<br>");
const lineCount = (markup) => markup.split("<br>").length;
const fileName = (title) => title.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 80) || "plot";
const ON_PAPER = { ink: "#1c2430", grid: "#e9edf2", soft: "#9aa5b1", paper: "#ffffff" };
const TIMELINE_MARGIN = { l: 58, r: 12 };

// Starting plotly takes longer than all the rest, so the page shows first. Plots then take turns with the reader's input.
let lastTurn = Promise.resolve();

function inTurn(work) {
  const start = () => window.Plotly ?? document.body.append(element("script", { text: byId("plotly").text }));
  const turn = lastTurn.then(() => new Promise((resume) => setTimeout(resume))).then(start).then(work);
  lastTurn = turn.catch(() => {});
  return turn;
}

function layoutOf({ x = {}, y = {}, height = 300, ...more }, traces, colours) {
  const axis = ({ title = "", ...own }) => ({
    title: { text: wrapped(title), standoff: 8 }, automargin: true, gridcolor: colours.grid, zerolinecolor: colours.soft, ...own,
  });
  // Long names stand one below another, and add to the height: a row that wraps would take its lines from the plot.
  const names = traces.map((trace) => trace.name ?? "");
  const legend = names.join("").length > 44 ? 17 * names.filter(Boolean).reduce((lines, name) => lines + lineCount(name), 0) : 0;
  return {
    height: height + legend, margin: { l: 10, r: 10, t: 10, b: 10 }, hovermode: "closest", dragmode: false,
    font: { family: "system-ui, sans-serif", size: 12, color: colours.ink }, paper_bgcolor: colours.paper, plot_bgcolor: colours.paper,
    legend: { orientation: legend ? "v" : "h", x: 0, y: 1, yanchor: "bottom", maxheight: 999 }, xaxis: axis(x), yaxis: axis(y), ...more,
  };
}

function save(title, format, traces, options) {
  const layout = layoutOf(options, traces, ON_PAPER);
  const size = { width: 640, height: layout.height + 70, scale: format === "png" ? 4 : 1 };
  const heading = { text: wrapped(title, 80), font: { size: 14 }, x: 0.02, y: 0.98, yanchor: "top", automargin: true };
  const figure = { data: structuredClone(traces), layout: { ...layout, title: heading, margin: { ...layout.margin, t: 64 } } };
  return inTurn(() => Plotly.downloadImage(figure, { format, filename: fileName(title), ...size }));
}

// Returns a promise of the plot's element. A point whose `customdata` names a case opens it.
async function plot(parent, title, traces, options = {}) {
  const area = element("div", { className: "plot" });
  const colours = { ink: themed("ink"), grid: themed("grid"), soft: themed("soft"), paper: themed("paper") };
  const layout = layoutOf(options, traces, colours);
  area.style.height = `${layout.height}px`;
  const tools = ["svg", "png"].map((format) => tool(format.toUpperCase(), `Save as ${format.toUpperCase()}`, () => save(title, format, traces, options)));
  figure(parent, title, area, tools);
  await null; // every figure of a grid is placed before any is drawn, so that each knows its width
  const width = area.clientWidth;
  await inTurn(() => area.isConnected && Plotly.newPlot(area, structuredClone(traces), { ...layout, width }, { displayModeBar: false }));
  area.on?.("plotly_click", ({ points: [{ customdata }] }) => positions.has(customdata) && (location.hash = caseAddress(customdata)));
  return area;
}

function whiskers(figures, more = {}) {
  const reach = (end, sign) => figures.map((one) => (one[end] == null ? 0 : sign * (one[end] - one.value)));
  return { type: "data", symmetric: false, array: reach("high", 1), arrayminus: reach("low", -1), thickness: 1.4, width: 3, ...more };
}

const described = (one) => shown(one.value) + (one.low == null ? "" : ` [${shown(one.low)}, ${shown(one.high)}]`);

// The nth truth and the nth prediction share a colour. Any other series has its own.
function coloured(series) {
  const count = (role, end) => series.slice(0, end).filter((one) => one.role === role).length;
  const pairs = Math.max(count("truth"), count("prediction"));
  return series.map((one, index) => {
    const place = count(one.role, index) + (one.role === "other" ? pairs : 0);
    return { ...one, colour: one.role === "truth" && pairs === 1 ? themed("soft") : colour(1 + (place % (COLOURS.length - 1))) };
  });
}

function extent(values, fromZero = false) {
  const known = values.filter(Number.isFinite);
  if (!known.length) return undefined;
  const [low, high] = [Math.min, Math.max].map((most) => known.reduce((a, b) => most(a, b), fromZero ? 0 : known[0]));
  const margin = 0.05 * (high - low) || 1;
  return [fromZero && low === 0 ? 0 : low - margin, high + margin];
}

// `series` carry their own colour. `peers` are the charts whose scales it shares.
function chart(parent, panel, series, peers) {
  const bars = panel.style === "bars";
  const isCategory = typeof series[0]?.x[0] === "string";
  const traces = series.map((one) => ({
    type: bars ? "bar" : "scatter",
    mode: panel.style === "lines" && one.x.length > 1 ? "lines" : "markers",
    name: wrapped(one.name, 34),
    x: isCategory ? one.x.map((place) => wrapped(place, 18)) : one.x,
    y: one.y,
    hovertext: one.labels.map(plain),
    customdata: one.labels,
    marker: { color: one.colour, opacity: panel.style === "points" ? 0.6 : 1 },
    line: { color: one.colour, dash: one.role === "truth" ? "dot" : "solid" },
  }));
  const values = (axis) => peers.flatMap((peer) => peer.series.flatMap((one) => one[axis]));
  const isError = panel.series.every((one) => one.role === "prediction") && panel.is_timeline;
  const x = { title: panel.x_label, ...(isCategory ? { type: "category" } : !bars && { range: extent(values("x")) }) };
  const y = { title: panel.y_label, range: panel.y_range ?? extent(values("y"), bars || isError) };
  if (!panel.is_timeline) return plot(parent, panel.title, traces, { x, y, height: 270 });
  // Fixed margins let the timeline's cursor be placed without asking plotly.
  const margin = { ...TIMELINE_MARGIN, t: 10, b: 10 };
  return plot(parent, panel.title, traces, { x, y: { ...y, automargin: false }, margin, height: 220 })
    .then((area) => Object.assign(area, { frames: x.range }));
}

// Draws each run's charts. Those of one title become one chart with a series for each run, where that stays readable.
// Otherwise they stand side by side, on one scale. Returns promises of the plots' elements.
function drawCharts(parent, previews, most = Infinity) {
  const found = runs.flatMap((run, at) => previews[at].panels.filter((panel) => panel.kind === "chart").map((panel) => ({ ...panel, run })));
  found.sort((a, b) => explains(b) - explains(a));
  const titles = distinct(found.map((panel) => panel.title));
  if (titles.length > most + 1) parent.after(element("a", { href: addressOf({ charts: "all" }) }, `Show ${titles.length - most} more charts`));
  return titles.slice(0, titles.length > most + 1 ? most : undefined).flatMap((title) => {
    const alike = found.filter((panel) => panel.title === title);
    const own = alike.map((panel) => panel.series.filter((one) => one.role !== "truth"));
    const truths = alike.map((panel) => panel.series.filter((one) => one.role === "truth"));
    const names = distinct(own.flat().map((one) => one.name));
    const hasOneTruth = truths.every((series) => series.length <= 1) && distinct(truths.map((one) => JSON.stringify(one))).length === 1;
    if (hasOneTruth && names.length && names.length <= Math.max(runs.length - 1, 1) && own.every((series) => series.length <= names.length)) {
      return names.map((name) => {
        const series = alike.flatMap(({ run }, at) => own[at].filter((one) => one.name === name).map((one) => ({ ...one, name: run.name, colour: run.colour })));
        const panel = { ...alike[0], title: names.length > 1 ? `${title}: ${name}` : title };
        const drawn = [...truths[0].map((one) => ({ ...one, colour: "#6b7685" })), ...series];
        return chart(parent, panel, drawn, [{ series: drawn }]);
      });
    }
    return alike.map((panel) => {
      const peers = found.filter((other) => ["style", "x_label", "y_label"].every((key) => other[key] === panel[key]));
      return chart(parent, { ...panel, title: runs.length > 1 ? `${panel.run.name}: ${title}` : title }, coloured(panel.series), peers);
    });
  });
}

function drawPicture(parent, panel) {
  const boxes = panel.boxes.map(({ corners: [left, top, right, bottom], label, is_right }) => {
    const box = element("div", { className: is_right ? "box right" : "box" }, element("span", {}, label));
    const share = (part) => `${100 * Math.min(Math.max(part, 0), 1)}%`;
    Object.assign(box.style, { left: share(left), top: share(top), right: share(1 - right), bottom: share(1 - bottom) });
    return box;
  });
  const image = element("img", { src: `data:image/jpeg;base64,${panel.jpeg}`, alt: panel.title });
  figure(parent, panel.title, element("div", { className: "picture" }, image, ...boxes)).className = panel.small ? "small" : "";
}

function drawWithheld(parent, panel) {
  figure(parent, panel.title, element("div", { className: "withheld" }, panel.why)).className = "small";
}

function drawTable(parent, panel) {
  const table = tableOf(panel.headings.map((label, at) => ({ label, of: (row) => row[at] })), panel.rows);
  table.className = "prose";
  panel.right.forEach((row) => table.tBodies[0].rows[row].classList.add("better"));
  figure(parent, panel.title, table);
}

const STILL_PANELS = { picture: drawPicture, restricted: drawWithheld, table: drawTable };
