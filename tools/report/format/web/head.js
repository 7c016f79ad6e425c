// The head of the page: whose memory it is, the totals and the notes. None of it ever changes.

/**
 * A total's first figure stands out.
 * @param {{label: string, text: string}} total
 */
function totalLine({ label, text }) {
  const [, figure, rest] = /^((?:[-+]?[\d.,]+(?: \w*B\b)?)?)(.*)$/s.exec(text) ?? [];
  const details = element(
    "dd",
    {},
    element("strong", {}, figure),
    rest.replace(/(?<=\d) (?=\w*B\b)/g, "\u00a0"),
  );
  return element("div", {}, element("dt", {}, label), details);
}

function showHead() {
  document.title = `${report.program} (${report.pid}) · nmt`;
  const [command, ...story] = report.title.trimEnd().split("\n");
  byId("command").textContent = command;
  byId("story").textContent = story.join(". ");
  if (isServed()) byId("story").append(...serverLinks().flatMap((link) => [" · ", link]));
  byId("totals").append(...report.totals.map(totalLine));
  const { filter } = report.options;
  const filtered = `Only what matches '${filter}' is in this report. The totals cover all.`;
  const notes = filter === "" ? report.notes : [...report.notes, filtered];
  byId("notes").append(...notes.map((note) => element("li", {}, note)));
}
