// From the address to the page.
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const DRAW = { results: drawResults, cases: drawList, case: drawCase };
let latest = null;

function setControls() {
  const isDark = state.theme ? state.theme === "dark" : prefersDark.matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
  byId("theme").onclick = () => go({ theme: isDark ? "light" : "dark" });
  for (const select of all("[data-state]")) select.value = state[select.dataset.state];
  if (byId("find").value !== state.find) byId("find").value = state.find;
  for (const link of all("[data-case]")) link.href = caseAddress(link.dataset.case, { method: link.dataset.method });
  for (const link of all("[data-tab]")) {
    link.href = addressOf({ tab: link.dataset.tab, case: "", frame: "" });
    link.ariaCurrent = link.dataset.tab === (state.case ? "cases" : state.tab) ? "page" : null;
  }
}

async function render() {
  const ticket = (latest = {});
  closeCase();
  readAddress();
  setControls();
  const section = byId(state.case ? "case" : state.tab);
  if (section.hidden && state.case) scrollTo(0, 0);
  for (const other of all("main > section")) other.hidden = other !== section;
  document.body.ariaBusy = "true";
  fitTables(section);
  await DRAW[section.id]?.();
  if (latest !== ticket) return;
  fitTables(section);
  document.body.ariaBusy = "false";
  setTimeout(inTurn, 300); // so that plotly has started by the time that a case is opened
}

for (const select of all("[data-state]")) {
  const key = select.dataset.state;
  select.append(...CHOICES[key].map(([value, label]) => new Option(label, value)));
  select.parentNode.hidden = CHOICES[key].length < 2;
  select.onchange = () => go({ [key]: select.value, rows: "" });
}
byId("find").oninput = ({ target }) => {
  remember({ find: target.value, rows: "" });
  render();
};
all(".copied").forEach(addCopyButton);
all("details").forEach((details) => (details.ontoggle = () => fitTables(details)));

addEventListener("keydown", (event) => {
  const link = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
  const isTaken = event.altKey || event.ctrlKey || event.metaKey || event.target.matches("input, select");
  if (link && state.case && !isTaken) byId(link).click();
});
let [width, resizing] = [innerWidth, null];
addEventListener("resize", () => {
  if (innerWidth === width) return; // a phone's address bar changes only the height
  width = innerWidth;
  clearTimeout(resizing);
  resizing = setTimeout(render, 150);
});
addEventListener("hashchange", render);
prefersDark.addEventListener("change", render);
render();
