// The tree of categories. Its figures are exact at every level, so they are not sums of sites.

const MOST_INDENT = 8;

/** @param {string} name */
function categoryFigures(name) {
  return profile.figures(`categories.${name}`, profile.categories.path.length);
}

/**
 * What the root has that no category has.
 * @param {Float64Array} values
 */
function uncategorised(values) {
  const { parent } = profile.categories;
  const rest = values.reduce(
    (left, value, i) => (i > 0 && parent[i] === 0 ? left - value : left),
    values[0],
  );
  return report.isDiff ? rest : Math.max(rest, 0);
}

/**
 * The heaviest that match and their ancestors, depth first and the heaviest sibling first.
 * @param {Query} query
 * @param {Float64Array[]} columns
 */
function chooseCategories(query, columns) {
  const { parent } = profile.categories;
  const parts = weightMetrics(query).map(categoryFigures);
  const weights = parts[0].map((value, i) => value + (parts[1]?.[i] ?? 0));
  const peaks = categoryFigures("peak");
  const matches = new Set();
  for (let i = parent.length - 1; i > 0; i--) {
    const isUsed = columns.some((values) => values[i] !== 0);
    if (isUsed && query.search.keeps(profile.pathOf(i))) matches.add(i);
    if (matches.has(i) && parent[i] !== 0) matches.add(parent[i]);
  }
  const sign = query.state.order ? -1 : 1;
  /** @type {number[]} */
  const ranked = [...matches].sort(
    (a, b) => sign * (weights[b] - weights[a] || peaks[b] - peaks[a]) || a - b,
  );

  const limit = rowLimit(query.state, 100);
  /** @type {Map<number, number[]>} */
  const children = new Map();
  for (const category of ranked) {
    if (children.size >= limit) break;
    for (let at = category; at !== 0 && !children.has(at); at = parent[at]) children.set(at, []);
  }
  children.set(0, []);
  for (const category of ranked) {
    if (children.has(category)) children.get(parent[category])?.push(category);
  }
  /** @type {(category: number, depth: number) => {category: number, depth: number}[]} */
  const below = (above, depth) =>
    (children.get(above) ?? []).flatMap((category) => [
      { category, depth },
      ...below(category, depth + 1),
    ]);
  return { rows: below(0, 0), count: ranked.length };
}

/** @param {Query} query */
function categoriesSection(query) {
  const { metric: ranked, search } = query;
  const isUsed = (/** @type {string} */ name) => profile.columns.has(`categories.${name}`);
  const columns = report.metrics
    .filter((metric) => metric === ranked || isUsed(metric.name))
    .flatMap((metric) => {
      const values = categoryFigures(metric.name);
      const column = {
        heading: metricHeading(metric, ranked),
        metric,
        values,
        format: formatFigure,
        adds: true,
      };
      if (metric !== ranked || !report.isDiff) return [column];
      const now = categoryFigures(`before.${metric.name}`).map((before, i) => before + values[i]);
      return [column, { ...column, heading: { title: "Now" }, values: now, format: formatAmount }];
    });
  const peaks = {
    peak: "Own peak",
    "peak-committed": "Peak committed",
    arena: "In arenas",
    "arena-peak": "Arena peak",
  };
  for (const [name, title] of Object.entries(peaks).filter(([key]) =>
    categoryFigures(key).subarray(1).some(Boolean),
  )) {
    const metric = { ...ranked, ...BYTES };
    columns.push({
      heading: { title },
      metric,
      values: categoryFigures(name),
      format: formatFigure,
      adds: false,
    });
  }

  const nameCell = (/** @type {number} */ category, depth = 0) => {
    const path = profile.pathOf(category);
    const link = linkTo(
      toView("overview", { only: `category:${path}`, zoom: "" }),
      ...search.marked(path),
    );
    const cell = span("code indented", link);
    cell.style.setProperty("--depth", String(Math.min(depth, MOST_INDENT)));
    return cell;
  };
  const { rows, count } = chooseCategories(
    query,
    columns.map(({ values }) => values),
  );
  const cells = rows.map(({ category, depth }) => [
    ...columns.map(({ metric, values, format }) => format(metric, values[category])),
    nameCell(category, depth),
  ]);
  const hasRest = columns.some(({ values, adds }) => adds && uncategorised(values) !== 0);
  if (hasRest && search.keeps(profile.pathOf(0))) {
    const rest = columns.map(({ metric, values, format, adds }) =>
      adds ? format(metric, uncategorised(values)) : "",
    );
    cells.push([...rest, nameCell(0)]);
  }
  const headings = [
    ...columns.map(({ heading }) => heading),
    { title: "Category, with those below it", isText: true },
  ];
  const more = moreRows(cells.length, cells.length + count - rows.length);
  return section("categories", "", table(headings, cells), more);
}
