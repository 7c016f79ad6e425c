// The tables whose rows are sums of sites: stacks, functions and libraries.

/** @typedef {{state: State, metric: Metric, search: Search, kept: Uint8Array}} Query */

const OVERVIEW_STACKS = 10;

/**
 * Counts take room from the names, so only those that explain the ranking are shown.
 * @param {Metric} ranked
 */
function metricsBeside(ranked) {
  return report.metrics.filter(
    (metric) =>
      metric === ranked ||
      (profile.uses(metric.name) && (!metric.isCount || metric.name === ranked.companion)),
  );
}

/** @param {Metric} metric @param {Metric} ranked @returns {Heading} */
function metricHeading(metric, ranked) {
  return { title: metric.title, isSorted: metric === ranked, sortBy: { metric: metric.name } };
}

/**
 * @param {Query} query
 * @param {Ranking} ranking
 * @param {number[]} rows
 * @param {string} title of the names' column
 * @param {(row: number, sum: Sum) => Content} nameCell
 */
function sumsTable({ metric: ranked, kept }, ranking, rows, title, nameCell) {
  const allSums = ranking.sums(rows, metricsBeside(ranked));
  const metrics = metricsBeside(ranked).filter(
    (metric, i) => metric === ranked || allSums.some((ofRow) => ofRow[i].value !== 0),
  );
  const sums = allSums.map((ofRow) => ofRow.filter((sum) => metrics.includes(sum.metric)));
  const rankedSums = sums.map((ofRow) => ofRow[metrics.indexOf(ranked)]);
  /** @type {[Heading, (sum: Sum) => Content][]} */
  const remarks = [];
  if (profile.variances(ranked.name)) {
    remarks.push([{ title: "±" }, (sum) => formatAmount(ranked, sum.error())]);
  }
  if (!report.isDiff) {
    remarks.push([{ title: "Of all" }, (sum) => shareCell(sum.value, ranked.whole)]);
  } else if (report.hasStacks) {
    remarks.push(
      [{ title: "Now" }, (sum) => formatAmount(ranked, sum.before + sum.value)],
      [{ title: "" }, (sum) => sum.fate() && span("tag", sum.fate())],
    );
  }
  const headings = metrics.flatMap((metric) => [
    metricHeading(metric, ranked),
    ...(metric === ranked ? remarks.map(([heading]) => heading) : []),
  ]);
  const cells = rows.map((row, i) => [
    ...sums[i].flatMap((sum) => [
      formatFigure(sum.metric, sum.value),
      ...(sum.metric === ranked ? remarks.map(([, cell]) => cell(sum)) : []),
    ]),
    nameCell(row, rankedSums[i]),
  ]);
  const rest = rankedSums.reduce((left, sum) => left - sum.value, Sum.of(ranked, kept).value);
  return [
    table([...headings, { title, isText: true }], cells),
    moreRows(rows.length, ranking.count, `, with ${formatFigure(ranked, rest)}`),
  ];
}

/** @param {Query} query @param {Grouping} grouping @param {string} title @param {number} usual */
function stacksSection(query, grouping, title, usual) {
  const { state, metric, search, kept } = query;
  const ranking = new Ranking(grouping, kept, [metric.name]);
  const limit = rowLimit(state, usual);
  const rows = state.order ? ranking.first(limit, -1) : ranking.extremes(limit);
  const cell = (/** @type {number} */ _row, /** @type {Sum} */ sum) =>
    stackCell(sum.largest, search, sum.count);
  return section("stacks", title, ...sumsTable(query, ranking, rows, STACK_HEADING.title, cell));
}

/** @param {Query} query @param {Tree} tree @param {Box} zoom */
function gistsSection(query, tree, zoom) {
  const name = profile.texts[profile.frames.plainName[zoom.frame]];
  const title = query.metric.heading + (zoom === tree.root ? "" : `, through ${name}`);
  const under = { ...query, kept: tree.sitesOf(zoom) };
  return stacksSection(under, groupByGist(query.search), title, OVERVIEW_STACKS);
}

/**
 * What a table of all metrics is ranked by.
 * @param {Query} query
 */
function weightMetrics({ state, metric }) {
  const withCommitted = state.metric === "" && metric.ranksWithCommitted;
  return withCommitted ? [metric.name, "committed"] : [metric.name];
}

/** @param {Query} query @param {"function" | "library"} kind */
function ownersSection(query, kind) {
  const { state, search, kept } = query;
  const grouping = kind === "function" ? groupByFunction() : groupByLibrary();
  const ranking = new Ranking(grouping, kept, weightMetrics(query));
  const rows = ranking.first(rowLimit(state), state.order ? -1 : 1);
  const cell = (/** @type {number} */ row, /** @type {Sum} */ sum) => {
    const name = grouping.names?.[row] ?? "";
    const change = toView("overview", { only: `${kind}:${name}`, graph: "bottom-up", zoom: "" });
    const owner = profile.calls.frame[profile.sites.owner[sum.largest]];
    return nameLink(name, change, search, kind === "function" ? profile.placeOf(owner) : "");
  };
  const title = kind === "function" ? "Function" : "Library";
  return section("owners", "", ...sumsTable(query, ranking, rows, title, cell));
}

/** @param {string} name @param {Partial<State>} change @param {Search} search */
function nameLink(name, change, search, place = "") {
  const link = Object.assign(linkTo(change, ...search.marked(name)), { title: name });
  return span("code clamp", link, " ", span("place", place));
}

/**
 * These rows overlap, so unlike all others they do not add up.
 * @param {Query} query
 */
function withCalleesSection({ state, metric, search, kept }) {
  const values = profile.values(metric.name);
  const sums = sumWithCallees(values, kept);
  const own = new Float64Array(sums.length);
  profile.sites.owner.forEach((owner, site) => {
    if (kept[site]) own[profile.frames.name[profile.calls.frame[owner]]] += values[site];
  });
  const variances = profile.variances(metric.name);
  const spread = variances && sumWithCallees(variances, kept);
  const rows = firstRows(sums, own, rowLimit(state), state.order ? -1 : 1);
  const cells = rows.map((row) => {
    const name = profile.texts[row];
    const change = toView("overview", { only: `through:${name}`, graph: "", zoom: "" });
    return [
      formatFigure(metric, sums[row]),
      ...(spread ? [formatAmount(metric, errorOf(spread[row]))] : []),
      ...(report.isDiff ? [] : [shareCell(sums[row], metric.whole)]),
      formatFigure(metric, own[row]),
      nameLink(name, change, search),
    ];
  });
  const headings = [
    { title: "With callees", isSorted: true },
    ...(spread ? [{ title: "±" }] : []),
    ...(report.isDiff ? [] : [{ title: "Of all" }]),
    { title: "Own" },
    { title: "Function", isText: true },
  ];
  const count = sums.filter(Boolean).length;
  return section("owners", "", table(headings, cells), moreRows(rows.length, count));
}
