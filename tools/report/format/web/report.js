// Fills the page from its data, which is the JSON report's summary plus what html.c adds.

const report = JSON.parse(byId("data").textContent);
const isDiff = report.kind === "diff";
const figure = (row, key) => formatFigure(key, row[key], isDiff);

const METRICS = {
  live_bytes: "Live",
  live_blocks: "Blocks",
  at_peak_bytes: "At peak",
  total_bytes: "Allocated",
  total_blocks: "Allocations",
  reserved_bytes: "Reserved",
  committed_bytes: "Committed",
};

function showHead() {
  const { process, totals } = report;
  const date = (ms) => new Date(ms).toLocaleString();
  const taken = date(report.taken_unix_ms);
  const when = isDiff ? `Changes from ${date(report.baseline_unix_ms)} to ${taken}` : taken;
  document.title = `nmt: ${process.executable.split("/").pop()} (${process.pid})`;
  byId("command").textContent = process.command || process.executable;
  byId("story").textContent = `Process ${process.pid}, ${report.story}. ${when}`;

  const of = (key) => figure(totals, key);
  const own = formatFigure("bytes", totals.nmt_private_bytes + totals.nmt_ledger_bytes, isDiff);
  const cards = [
    ["Live heap", of("live_bytes"), `in ${of("live_blocks")} blocks`],
    ["Peak", of("peak_bytes"), "of live heap"],
    ["Allocated", of("total_bytes"), `in ${of("total_blocks")} blocks`],
    ["Mapped and committed", of("committed_bytes"), `of ${of("reserved_bytes")} reserved`],
    ["Threads", of("threads"), `${of("stack_reserved_bytes")} of stack reserved`],
    ["nmt itself", own, `at ${process.level} level`],
  ];
  for (const [title, ...lines] of cards) {
    const details = lines.map((line) => element("dd", {}, line));
    byId("totals").append(element("div", {}, element("dt", {}, title), ...details));
  }
  const filter = report.filter ? [`Stacks are filtered by "${report.filter}".`] : [];
  byId("notes").append(...[...report.notes, ...filter].map((note) => element("li", {}, note)));
}

// columns maps keys to titles. Those in which every row is zero are left out.
function table(title, nameTitle, columns, rows, sortedBy) {
  const keys = Object.keys(columns).filter((key) => rows.some((row) => row[key]));
  const heading = (key) =>
    element("th", key === sortedBy ? { ariaSort: "descending" } : {}, columns[key]);
  const cell = (row, key) =>
    row[key] instanceof Node
      ? element("td", {}, row[key])
      : element("td", { className: row[key] ? "" : "zero", title: row[key] }, figure(row, key));
  const line = (row) => {
    const fate = row.fate ? [element("mark", {}, row.fate)] : [];
    const name = element("td", { className: "name" }, row.name, ...fate);
    return element("tr", {}, ...keys.map((key) => cell(row, key)), name);
  };
  if (keys.length === 0) return "";
  const head = element(
    "tr",
    {},
    ...keys.map(heading),
    element("th", { className: "name" }, nameTitle),
  );
  const parts = [element("thead", {}, head), element("tbody", {}, ...rows.map(line))];
  return element("section", {}, element("h2", {}, title), element("table", {}, ...parts));
}

function leaders(rows, key, sign = 1, count = 15) {
  const ranked = rows.filter((row) => row[key] * sign > 0);
  return ranked.sort((a, b) => (b[key] - a[key]) * sign).slice(0, count);
}

// Depth first, the largest sibling first. Parents precede their children in the data.
function categoryTree(metric) {
  const children = new Map([["", []]]);
  for (const category of report.categories) {
    const parent = category.path.slice(0, Math.max(category.path.lastIndexOf("/"), 0));
    (children.get(parent) ?? children.get("")).push(category);
    if (category.path !== "") children.set(category.path, []);
  }
  const below = (path, indent) =>
    children
      .get(path)
      .filter((row) => row.path !== "" && Object.values(row).some((value) => Number(value)))
      .sort((a, b) => b[metric] - a[metric])
      .flatMap((row) => [{ ...row, name: indent + row.path }, ...below(row.path, `${indent}  `)]);
  return below("", "");
}

function showTables(metric, sign) {
  const top = (rows) => leaders(rows, metric, sign);
  const named = (rows, name) => rows.map((row) => ({ ...row, name: name(row) }));
  const growth = report.growth.map((row) => ({
    ...row,
    bytes: sparkline(report.timeline, row.bytes),
  }));
  const threads = named(
    report.threads,
    (row) => `${row.name} (${row.tid ?? `${row.ended} ended`})`,
  );
  const others = named(report.other_processes, (row) => `${row.pid} ${row.command}`);
  const stack = "Stack, innermost first";
  byId("tables").replaceChildren(
    table(
      "Growing steadily",
      stack,
      { grown_bytes: "Grown", bytes_per_second: "Per second", bytes: "Trend" },
      growth,
    ),
    table(
      "Categories",
      "Category, with those below it",
      { ...METRICS, peak_bytes: "Own peak", arena_bytes: "In arenas" },
      categoryTree(metric),
      metric,
    ),
    table("Top stacks", stack, METRICS, top(report.stacks), metric),
    table("Top functions", "Function", METRICS, top(report.functions), metric),
    table("Libraries", "Library", METRICS, top(report.libraries), metric),
    table(
      "Threads",
      "Thread",
      { ...METRICS, freed_bytes: "Freed", freed_blocks: "Frees" },
      leaders(threads, "total_bytes"),
      "total_bytes",
    ),
    table("Other address spaces", "Space", METRICS, report.spaces.slice(1)),
    table(
      "Other processes",
      "Process",
      { live_bytes: "Live", peak_bytes: "Peak" },
      leaders(others, "peak_bytes"),
      "peak_bytes",
    ),
  );
}

function start() {
  const flame = new Flame(report.flame, isDiff);
  const showMetric = () => {
    flame.measure(byId("metric").value, byId("direction").value);
    showTables(flame.metric, flame.sign);
  };
  const showTimeline = () => drawTimeline(report.timeline, report.process.started_unix_ms);
  for (const [value, title] of Object.entries(METRICS)) {
    byId("metric").append(element("option", { value, selected: value === report.metric }, title));
  }
  byId("direction").hidden = !isDiff;
  byId("metric").onchange = byId("direction").onchange = showMetric;
  byId("search").oninput = () => flame.search(byId("search").value);
  byId("reset").onclick = () => flame.zoom(ROOT);
  document.onkeydown = (event) => event.key === "Escape" && flame.zoom(ROOT);
  window.onresize = () => {
    showTimeline();
    flame.draw();
  };
  showHead();
  showTimeline();
  showMetric();
}

start();
