// The way to another process's report: a link under `nmt serve`, and otherwise its command.

function isServed() {
  return location.protocol.startsWith("http") && location.pathname.endsWith("/report");
}

function serverLinks() {
  const isTree = report.tables.some(({ view }) => view === "process");
  const asked = Object.fromEntries(new URLSearchParams(location.search));
  const tree = `report?${new URLSearchParams({ pid: report.pid, ...asked, tree: "1" })}`;
  return [
    ...(isTree ? [] : [element("a", { href: tree }, "With its descendants")]),
    element("a", { href: "./" }, "All processes"),
  ];
}

/** @param {string} word */
function shellWord(word) {
  return /^[\w./@%+=:,-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** @param {string} pid @param {Content} name */
function processCell(pid, name) {
  if (isServed()) return element("a", { href: `report?${new URLSearchParams({ pid })}` }, name);
  const target = report.recording === "" ? [pid] : [report.recording, "--process", pid];
  const words = ["nmt", "report", ...target, "-f", "html", "-o", `${pid}.html`];
  const command = element("code", {}, words.map(shellWord).join(" "));
  const copy = element("button", { type: "button" }, "Copy");
  copy.addEventListener("click", async () => {
    getSelection()?.selectAllChildren(command);
    await navigator.clipboard.writeText(command.textContent ?? "");
    copy.textContent = "Copied";
  });
  const advice = element("p", {}, "For its own report, run ", command, " ", copy);
  return element("details", {}, element("summary", {}, name), advice);
}
