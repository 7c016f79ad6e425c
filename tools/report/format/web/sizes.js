// The sizes of live blocks: a histogram, and the stacks of one of its ranges.

const sizeParts = memo(() => new SiteParts("sizes"));

/**
 * The two metrics that sizes have, with the one that ranks first.
 * @param {Metric} chosen
 */
function sizeMetrics(chosen) {
  const both = ["live-bytes", "live-blocks"].map((name) => named(report.metrics, name));
  return chosen === both[1] ? both.reverse() : both;
}

/** @param {number} range */
function rangeName(range) {
  return profile.texts[profile.figures("ranges.name", 0)[range]];
}

/**
 * By range. A site's variance is shared among its ranges as its figure is.
 * @param {Metric} metric
 * @param {Uint8Array} kept
 * @param {number} count
 */
function rangeVariances(metric, kept, count) {
  const ofSites = profile.variances(metric.name);
  if (!ofSites) return null;
  const [ranges, values] = ["range", metric.name].map((name) => sizeParts().column(name));
  const wholes = profile.values(metric.name);
  const variances = new Float64Array(count);
  sizeParts().sites.forEach((site, part) => {
    const share = Math.min(Math.abs(values[part] / (wholes[site] || 1)), 1);
    if (kept[site]) variances[ranges[part]] += ofSites[site] * share;
  });
  return variances;
}

/** @param {Query} query */
function sizeSections({ state, metric, search, kept }) {
  const metrics = sizeMetrics(metric);
  const names = metrics.map(({ name }) => name);
  const parts = sizeParts();
  const rangeOf = parts.column("range");
  const count = profile.figures("ranges.name", 0).length;
  const { sums } = parts.sumByKey(names, kept, count, (part) => rangeOf[part]);
  const ranges = [...sums[0].keys()].filter((range) => sums.some((column) => column[range] !== 0));
  if (ranges.length === 0) return [moreRows(0, 0)];
  const lengths = sums[0].map(Math.abs);
  const longest = Math.max(...lengths);
  const chosen = ranges.find((range) => String(range) === state.range) ?? lengths.indexOf(longest);

  const variances = rangeVariances(metrics[0], kept, count);
  const headings = metrics.map((shown) => metricHeading(shown, metrics[0]));
  const bars = ranges.map((range) => {
    const link = linkTo({ range: String(range), rows: "" }, rangeName(range));
    link.setAttribute("aria-current", String(range === chosen));
    return [
      ...metrics.map((shown, i) => formatFigure(shown, sums[i][range])),
      ...(variances ? [formatAmount(metrics[0], errorOf(variances[range]))] : []),
      withBar(span("size", link), lengths[range] / longest),
    ];
  });
  const errorHeading = variances ? [{ title: `${metrics[0].title} ±` }] : [];
  const histogram = table(
    [...headings, ...errorHeading, { title: "Block size", isText: true }],
    bars,
  );

  const gists = groupByGist(search);
  const keyOf = (/** @type {number} */ part, /** @type {number} */ site) =>
    rangeOf[part] === chosen ? gists.rowOfSite[site] : NO_ROW;
  const { rows, more } = parts.rank(parts.sumByKey(names, kept, gists.count, keyOf), state);
  const stacks = rows.map((row) => [
    ...metrics.map((shown, i) => formatFigure(shown, row.sums[i])),
    stackCell(row.site, search, row.count),
  ]);
  return [
    section("sizes", "", histogram),
    section(
      "stacks",
      `Blocks of ${rangeName(chosen)}`,
      table([...headings, STACK_HEADING], stacks),
      more,
    ),
  ];
}
