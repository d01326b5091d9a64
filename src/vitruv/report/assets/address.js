// The address holds all that the page shows. Controls only change the address, and are set from it.
const ORDERS = [["worst", "worst first"], ["best", "best first"], ["name", "by name"]];
if (runs.length > 1) ORDERS.splice(2, 0, ["loss", "largest loss to the baseline"], ["gain", "largest gain on the baseline"]);
const SHOWS = [["table", "a table"]];
if (!IS_SERVED && document.querySelector("[id^=preview-]")) SHOWS.push(["drawn", "only those that are drawn"]);
if (data.hasPictures) SHOWS.unshift(["gallery", "a gallery"]);

// The values that each may take, with their labels. The first is the default.
const CHOICES = {
  tab: [["results"], ["cases"], ["failures"], ["paper"]],
  metric: data.listed.map((metric) => [metric, metrics[metric].label]),
  method: runs.map((run) => [run.name, run.name]).reverse(),
  order: ORDERS,
  show: SHOWS,
  seed: [["", "the worst"], ...data.seeds.map((seed) => [seed, seed])],
  charts: [["few"], ["all"]],
  theme: [[""], ["light"], ["dark"]],
};
const FREE = ["case", "find", "rows", "frame"];
const defaultOf = (key) => CHOICES[key]?.[0]?.[0] ?? "";
const state = {};

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const [key, choices] of Object.entries(CHOICES)) {
    state[key] = choices.some(([value]) => value === given.get(key)) ? given.get(key) : defaultOf(key);
  }
  for (const key of FREE) state[key] = given.get(key) ?? "";
}

function addressOf(changes) {
  const entries = Object.entries({ ...state, ...changes });
  return `#${new URLSearchParams(entries.filter(([key, value]) => String(value) !== defaultOf(key)))}`;
}

const go = (changes) => (location.hash = addressOf(changes));
const caseAddress = (name, more = {}) => addressOf({ tab: "cases", case: name, frame: "", ...more });
const explains = (panel) => panel.metrics.some((name) => `${state.metric}_`.startsWith(`${name}_`));
const chosenRun = () => runs.find((run) => run.name === state.method);

// For what changes too often to be a step for the Back button.
function remember(changes) {
  history.replaceState(null, "", addressOf(changes));
  readAddress();
}
