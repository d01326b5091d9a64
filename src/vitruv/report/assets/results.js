// The plots of the whole comparison.
const VERDICTS = { better: "#16a36a", worse: "#e0483c" };
const MOST_DOTS = 3000;
const MOST_BOXES = 48;

function drawDifferences() {
  for (const metric of data.headline) {
    const tests = data.tests.filter((test) => test.metric === metric && test.difference != null);
    if (!tests.length) continue;
    const traces = tests.map((test, row) => {
      const [one, color] = [{ ...test, value: test.difference }, VERDICTS[test.verdict] ?? colour(0)];
      return {
        x: [one.value], y: [row], mode: "markers", marker: { color, size: 9 }, error_x: whiskers([one], { color }),
        hoverinfo: "text", hovertext: `${described(one)}<br>adjusted p ${shown(test.p_adjusted)}`,
      };
    });
    const reach = 1.1 * Math.max(...tests.flatMap((test) => [test.difference, test.low, test.high].map(Math.abs))) || 1;
    const ticktext = tests.map(({ method }) => wrapped(method, 19));
    const y = { tickvals: range(tests.length), ticktext, range: [tests.length - 0.5, -0.5], showgrid: false, zeroline: false, ticklabelstandoff: 6, automargin: false };
    const margin = { l: 14 + 7 * Math.min(Math.max(...tests.map(({ method }) => method.length)), 20), r: 12, t: 6, b: 28 };
    const height = 44 + tests.length * (10 + 16 * Math.max(...ticktext.map(lineCount)));
    plot(byId("forest"), metrics[metric].label, traces, { x: { range: [-reach, reach], automargin: false }, y, margin, showlegend: false, height });
  }
}

function drawCurves() {
  const [type, levels] = data.curve;
  for (const metric of data.headline) {
    const points = runs.map((run, row) => ({ ...figureOf(run, metric), level: levels[row] })).sort((a, b) => a.level - b.level);
    const trace = { x: points.map((one) => one.level), y: points.map((one) => one.value), error_y: whiskers(points), line: { color: colour(1) } };
    if (points.some((one) => one.value != null)) plot(byId("overviews"), `${metrics[metric].label} by level`, [trace], { x: { title: type } });
  }
}

function drawGroups(metric) {
  const common = (run) => ({ name: wrapped(run.name, 34), marker: { color: run.colour } });
  const options = { x: { type: "category" }, y: { title: metrics[metric].label }, boxmode: "group" };
  if (runs.some((run) => figureOf(run, metric).groups.length)) {
    const traces = runs.map((run) => {
      const { groups } = figureOf(run, metric);
      const figures = groups.map(([, one]) => one);
      return {
        ...common(run), type: "bar", x: groups.map(([name]) => plain(name)), y: figures.map((one) => one.value),
        error_y: whiskers(figures, { color: "#6b7685" }), hovertext: figures.map(described), hoverinfo: "text+name",
      };
    });
    const hasIntervals = runs.some((run) => figureOf(run, metric).groups.some(([, one]) => one.low != null));
    return plot(byId("plots"), hasIntervals ? "By group, with 95% intervals" : "By group", traces, options);
  }
  const most = Math.min(MOST_BOXES / runs.length, cases.length / 2);
  const sizeOf = (column) => distinct(cases.map((one) => one[column])).length;
  const [column, by] = [[2, ", by group"], [1, ", by cluster"]].find(([at]) => sizeOf(at) > 1 && sizeOf(at) <= most) ?? [null, ""];
  const places = cases.map((one) => plain(column ? one[column] : "all"));
  const isRate = metrics[metric].kind === "rate"; // mostly all or nothing, of which a box shows nothing
  const style = isRate ? { type: "histogram", histfunc: "avg" } : { type: "box", boxmean: true, boxpoints: false };
  const traces = runs.map((run) => ({ ...common(run), ...style, x: places, y: run.values.get(metric) ?? [] }));
  const x = { ...options.x, categoryorder: "category ascending" };
  return plot(byId("plots"), `${isRate ? "Mean" : "Spread"} of the ${data.noun}s${by}`, traces, { ...options, x });
}

function drawScatter(metric) {
  const [first, ...others] = runs;
  const traces = (others.length ? others : runs).map((run) => {
    const known = range(cases.length).filter((at) => [run, first].every((one) => valueOf(one, metric, at) != null));
    known.sort((a, b) => valueOf(run, metric, a) - valueOf(run, metric, b));
    const step = Math.ceil((known.length * Math.max(others.length, 1)) / MOST_DOTS);
    const ranks = range(known.length).filter((rank) => rank % step === 0 || rank === known.length - 1);
    const names = ranks.map((rank) => cases[known[rank]][0]);
    const x = ranks.map((rank) => (others.length ? valueOf(first, metric, known[rank]) : rank + 1));
    const y = ranks.map((rank) => valueOf(run, metric, known[rank]));
    const piles = new Map();
    const spots = x.map((place, at) => `${place} ${y[at]}`);
    spots.forEach((spot) => piles.set(spot, (piles.get(spot) ?? 0) + 1));
    const counts = spots.map((spot) => piles.get(spot));
    const size = counts.map((count) => 6 + 24 * Math.sqrt((count - 1) / Math.max(names.length, 60)));
    return {
      name: wrapped(run.name, 34), mode: "markers", x, y, customdata: names,
      marker: { color: run.colour, opacity: 0.6, size, line: { width: 0 } },
      hovertext: names.map((name, at) => plain(name) + (counts[at] > 1 ? ` and ${counts[at] - 1} more` : "")),
    };
  });
  const xs = traces.flatMap((trace) => trace.x);
  if (others.length && xs.length) {
    const ends = [Math.min(...xs), Math.max(...xs)];
    traces.push({ x: ends, y: ends, mode: "lines", name: "equal", hoverinfo: "skip", line: { color: colour(0), dash: "dot", width: 1 } });
  }
  const title = others.length ? `Each ${data.noun}, against ${first.name}` : `Each ${data.noun}, in order`;
  plot(byId("plots"), `${title}. Click one to open it`, traces, { x: { title: others.length ? first.name : "rank" }, y: { title: metrics[metric].label } });
}

// Each part is drawn again only when what it depends on has changed.
const drawnFor = new Map();

function redraw(id, key, draw) {
  if (!byId(id) || drawnFor.get(id) === key) return;
  drawnFor.set(id, key);
  clear(byId(id));
  draw();
}

async function drawResults() {
  const look = `${themed("paper")} ${innerWidth}`;
  redraw("forest", look, drawDifferences);
  redraw("plots", `${look} ${state.metric}`, () => {
    if (!state.metric) return;
    byId("meaning").textContent = metrics[state.metric].meaning.replaceAll("`", "");
    drawGroups(state.metric);
    drawScatter(state.metric);
  });
  redraw("overviews", look, () => {
    if (data.curve) drawCurves();
    const previews = unpacked(data.overview);
    drawCharts(byId("overviews"), previews);
    previews.forEach(({ panels }, at) => panels.forEach((panel) =>
      STILL_PANELS[panel.kind]?.(byId("overviews"), { ...panel, title: `${runs[at].name}: ${panel.title}` })));
  });
  await null; // for the plots to take their turns
  await lastTurn;
}
