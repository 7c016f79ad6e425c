// Stacks over time: those that grow steadily, and those that changed between two points.

/** @typedef {{site: number, row: number, bytes: Float64Array}} Series */

const LISTED_CHANGES = 6;

/**
 * Those of a table that belong to kept sites.
 * @param {string} table
 * @param {Uint8Array} kept
 * @returns {Series[]}
 */
function seriesOf(table, kept) {
  const points = report.timeline.length;
  const sites = profile.figures(`${table}.site`, 0);
  const bytes = profile.figures(`${table}.bytes`, sites.length * points);
  return Array.from(sites, (sitePlusOne, row) => ({
    site: sitePlusOne - 1,
    row,
    bytes: bytes.subarray(row * points, (row + 1) * points),
  })).filter(({ site }) => kept[site]);
}

/** @param {number} point */
function totalAt(point) {
  return report.timeline[point].live + report.timeline[point].committed;
}

/**
 * The span in the address, or else the step with the largest rise.
 * @param {State} state
 */
function spanOf(state) {
  const [from, to] = state.span.split("-").map((word) => Math.floor(Number(word)));
  if (from >= 0 && from < to && to < report.timeline.length) return { from, to };
  const rises = report.timeline.map((_, i) => (i > 0 ? totalAt(i) - totalAt(i - 1) : -Infinity));
  const largest = rises.indexOf(Math.max(...rises));
  return { from: largest - 1, to: largest };
}

/** @param {Uint8Array} kept @param {{from: number, to: number}} span */
function largestChanges(kept, { from, to }) {
  return seriesOf("histories", kept)
    .map((series) => ({ ...series, change: series.bytes[to] - series.bytes[from] }))
    .filter(({ change }) => change !== 0)
    .sort((a, b) => Math.abs(b.change) - Math.abs(a.change))
    .slice(0, LISTED_CHANGES);
}

/** @param {Query} query */
function changesSection({ state, search, kept }) {
  const { from, to } = spanOf(state);
  const changes = largestChanges(kept, { from, to });
  const whole = totalAt(to) - totalAt(from);
  const [start, end] = [from, to].map((point) => formatDuration(report.timeline[point].ms));
  const titles = ["Change", "From", "To", "Trend"].map((title) => ({
    title,
    isSorted: title === "Change",
  }));
  const cells = changes.map(({ site, bytes, change }, i) => [
    formatChange(BYTES, change),
    formatBytes(bytes[from]),
    formatBytes(bytes[to]),
    sparkline(bytes, `series-${i}`),
    stackCell(site, search),
  ]);
  const rest = changes.reduce((left, { change }) => left - change, whole);
  const remark = profile.columns.has("histories.site")
    ? `All other stacks together: ${formatChange(BYTES, rest)}.`
    : "This timeline holds no stacks.";
  return section(
    "changes",
    `From ${start} to ${end}: ${formatChange(BYTES, whole)}`,
    table([...titles, { title: "Stacks that changed most", isText: true }], cells),
    element("p", { className: "more" }, remark),
  );
}

/** @param {Query} query @param {number} usual */
function growthSection({ state, search, kept }, usual) {
  const growing = seriesOf("growth", kept);
  if (growing.length === 0) return "";
  const count = profile.figures("growth.site", 0).length;
  const cells = growing
    .slice(0, rowLimit(state, usual))
    .map(({ site, row, bytes }) => [
      formatBytes(profile.figures("growth.grown", count)[row]),
      formatBytes(profile.figures("growth.rate", count)[row]),
      sparkline(bytes, "heap"),
      stackCell(site, search),
    ]);
  const titles = ["Grown", "Per second", "Trend"].map((title) => ({ title }));
  const headings = [...titles, STACK_HEADING];
  return section(
    "growth",
    "Stacks that grow steadily",
    table(headings, cells),
    moreRows(cells.length, growing.length),
  );
}
