// The comparison that page_data.py embeds, and each case's previews.
const data = JSON.parse(byId("data").textContent);
const { runs, cases, metrics } = data;
const positions = new Map(cases.map(([name], position) => [name, position]));
const COLOURS = ["#8793a3", "#2f7de1", "#e8801a", "#16a36a", "#a05cd0", "#d6488a", "#14a3b8", "#a88a1d"];
const colour = (index) => COLOURS[index % COLOURS.length];
const PREVIEWS_REMEMBERED = 30;

runs.forEach((run, index) => {
  run.colour = colour(index + (runs.length === 1));
  run.values = new Map(Object.entries(run.values).map(([metric, [places, values]]) => {
    const whole = places ? Array(cases.length).fill(null) : values;
    places?.forEach((place, at) => (whole[place] = values[at]));
    return [metric, whole];
  }));
});

const valueOf = (run, metric, position) => run.values.get(metric)?.[position] ?? null;
const figureOf = (run, metric) => run.figures[metric] ?? { value: null, groups: [] };
const faultsOf = (run, position) => run.faults[position] ?? [];
const hasFailed = (run, position) => faultsOf(run, position).some(([status]) => status !== "ok");
const statusName = (status) => (status === "ok" ? "partly scored" : status);
const faultText = ([status, reason, seed]) => `${seed && `seed ${seed}, `}${statusName(status)}: ${reason.replaceAll("`", "")}`;
const towardsWorse = (metric) => (metrics[metric]?.direction === "higher" ? -1 : 1);
const hasPreview = (position) => IS_SERVED || Boolean(byId(`preview-${position}`));

function differenceOf(run, metric, position) {
  const [own, baseline] = [run, runs[0]].map((one) => valueOf(one, metric, position));
  return own == null || baseline == null ? null : own - baseline;
}

// For each run {panels, seed, note}, with each playback's tracks in place of their numbers.
function unpacked({ runs: drawn, tracks }) {
  const whole = tracks.map(trackOf);
  const filled = (panel) => (panel.kind === "playback" ? { ...panel, tracks: panel.tracks.map((at) => whole[at]) } : panel);
  return drawn.map((one) => ({ ...one, panels: one.panels.map(filled) }));
}

const noPreviews = (note) => runs.map(() => ({ panels: [], seed: "", note }));
const fetched = new Map();

async function previewsOf(position, metric, seed) {
  if (!IS_SERVED) return hasPreview(position) ? unpacked(JSON.parse(byId(`preview-${position}`).textContent)) : noPreviews("");
  const query = new URLSearchParams(data.seeds.length > 1 ? { metric, ...(seed && { seed }) } : {});
  const address = `case/${position}?${query}`;
  if (!fetched.has(address)) fetched.set(address, fetch(address).then((reply) => reply.json()).then(unpacked));
  const asked = fetched.get(address);
  if (fetched.size > PREVIEWS_REMEMBERED) fetched.delete(fetched.keys().next().value);
  try {
    return await asked;
  } catch {
    fetched.delete(address);
    return noPreviews("The viewer does not answer. If it has been stopped, start vitruv view again.");
  }
}
