// Elements, tables and copy buttons. Text from a run goes in as text nodes.
const byId = (id) => document.getElementById(id);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const shown = (value) => (value == null ? "-" : String(Number(value.toPrecision(4))));
const range = (count) => Array.from({ length: count }, (_, index) => index);
const distinct = (items) => [...new Set(items)];
const themed = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const tool = (label, title, onclick) => element("button", { className: "tool", title, onclick }, label);
const hint = (text) => element("p", { className: "hint" }, text);

function chooser(label, choices, value, onchoose) {
  const options = choices.map(([key, text]) => new Option(text, key, false, key === value));
  return element("label", {}, `${label} `, element("select", { onchange: ({ target }) => onchoose(target.value) }, ...options));
}

function figure(parent, title, content, tools = []) {
  const caption = element("figcaption", {}, element("span", {}, title), ...tools);
  return parent.appendChild(element("figure", {}, caption, content));
}

function clear(parent) {
  all(".plot.js-plotly-plot", parent).forEach((area) => Plotly.purge(area));
  parent.replaceChildren();
}

// Each column is {label, className, of(row)}, and `of` gives a cell's content.
function tableOf(columns, rows) {
  const line = (tag, content) => element("tr", {}, ...columns.map((column) =>
    element(tag, { className: column.className ?? "" }, ...[content(column)].flat())));
  const body = rows.map((row) => line("td", (column) => column.of(row)));
  return element("table", {}, element("thead", {}, line("th", (column) => column.label)), element("tbody", {}, ...body));
}

function textOf(cell) {
  const copy = cell.cloneNode(true);
  all("br", copy).forEach((end) => end.replaceWith(" "));
  all("sup", copy).forEach((mark) => mark.prepend(" ")); // or a footnote's digit would join the number
  return copy.textContent.replace(/\s+/g, " ").trim();
}

// A spreadsheet would run a name that begins like a formula.
const inert = (text) => (/^(?:[=@]|[+-](?![\d.]+(?:e[+-]?\d+)?(?:\s|$)|$))/.test(text) ? `'${text}` : text);

function addCopyButton(source) {
  const isTable = source.tagName === "TABLE";
  const lines = () => [...source.rows].map((row) => [...row.cells].map(textOf).map(inert).join("\t"));
  const button = tool("Copy", isTable ? "Copy the table, for a spreadsheet" : "Copy the text", async () => {
    try {
      await navigator.clipboard.writeText(isTable ? lines().join("\n") : source.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(source);
      button.textContent = "Press Ctrl-C";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  });
  const block = element("div", { className: "block" }, button);
  source.replaceWith(block);
  block.append(source);
}

// A table that is wider than the page becomes a card for each row, so that no number is cut or hidden.
function fitTables(parent) {
  for (const table of all("table", parent).filter((one) => !one.closest("details:not([open])"))) {
    if (!table.parentNode.classList.contains("block")) addCopyButton(table);
    table.classList.remove("cards");
    if (table.offsetWidth <= table.parentNode.clientWidth) continue;
    const [head, ...rows] = table.rows;
    const labels = [...head.cells].map(textOf);
    for (const row of rows) [...row.cells].forEach((cell, at) => (cell.dataset.label = labels[at]));
    table.classList.add("cards");
  }
}
