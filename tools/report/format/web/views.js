// The views, and what each shows of the state.

/**
 * @typedef {object} View
 * @property {string} name
 * @property {string} title
 * @property {boolean} [sumsStacks] so it has the metric, the scope and their sum above it
 * @property {(query: Query) => void} [draw] comes first, since the tables may take longer
 * @property {(query: Query) => Content[]} tables
 */

const flame = memo(() => new Flame());
const timeline = memo(() => new Timeline());

const treeOf = memo(
  /**
   * @param {Search} search
   * @param {Uint8Array} kept
   * @param {Metric} metric
   * @param {boolean} isBottomUp
   * @param {boolean} byLine
   */
  (search, kept, metric, isBottomUp, byLine) =>
    new (isBottomUp ? BottomUpTree : TopDownTree)({ search, kept, metric, byLine }),
);

const sideOf = memo(
  /** @param {Uint8Array} kept @param {Metric} metric @param {string} side */
  (kept, metric, side) => {
    if (!report.isDiff || side === "") return kept;
    const values = profile.values(metric.name);
    return kept.map(
      (is, site) => is & Number(side === "grew" ? values[site] > 0 : values[site] < 0),
    );
  },
);

/** @param {Query} query */
function graphOf({ state, search, kept, metric }) {
  const sites = sideOf(kept, metric, state.side);
  const tree = treeOf(search, sites, metric, state.graph === "bottom-up", state.boxes === "lines");
  return { tree, zoom: tree.follow(state.zoom) };
}

/** @param {Query} query */
function drawOverview(query) {
  if (report.timeline.length > 1) timeline().show(query, false);
  const { tree, zoom } = graphOf(query);
  flame().show(tree, zoom);
  byId("zoom-out", HTMLButtonElement).disabled = zoom === tree.root;
}

/** @param {Query} query */
function overviewTables(query) {
  const { tree, zoom } = graphOf(query);
  return [
    ...textSections(query, "overview"),
    report.hasStacks ? gistsSection(query, tree, zoom) : categoriesSection(query),
    growthSection(query, 3),
  ];
}

/** As in text, the verdict on leaks stands in for an overview of what is lost. */
function openingView() {
  const { view, metric } = report.options;
  return view === "overview" && metric === "lost" && hasVerdict() ? "leak" : view;
}

/** Those that the report has anything for. */
const offeredViews = memo(() => {
  const hasTables = (/** @type {string} */ name) => report.tables.some(({ view }) => view === name);
  const asked = report.options.view;
  /** @type {(name: string, title: string, tables: View["tables"]) => View | false} */
  const ofStacks = (name, title, tables) =>
    (report.hasStacks || name === asked) && { name, title, tables, sumsStacks: true };
  /** @type {(name: string, title: string) => View | false} */
  const ofText = (name, title) =>
    (hasTables(name) || name === asked) && {
      name,
      title,
      tables: (query) => textSections(query, name),
    };
  /** @type {(View | false)[]} */
  const views = [
    {
      name: "overview",
      title: "Overview",
      draw: drawOverview,
      tables: overviewTables,
      sumsStacks: true,
    },
    hasVerdict() && {
      name: "leak",
      title: "Leaks",
      tables: (query) => [leaksSection(query), holdersSection(query)],
    },
    ofStacks("stack", "Stacks", (query) => [
      stacksSection(query, groupBySite(), query.metric.heading, USUAL_ROWS),
    ]),
    ofStacks("function", "Functions", (query) => [
      query.state.sums ? withCalleesSection(query) : ownersSection(query, "function"),
    ]),
    ofStacks("library", "Libraries", (query) => [ownersSection(query, "library")]),
    (profile.categories.path.length > 1 || hasTables("category") || asked === "category") && {
      name: "category",
      title: "Categories",
      tables: (query) => [categoriesSection(query), ...textSections(query, "category")],
    },
    report.timeline.length > 1 && {
      name: "timeline",
      title: "Timeline",
      draw: (query) => timeline().show(query, true),
      tables: (query) => [changesSection(query), growthSection(query, USUAL_ROWS)],
    },
    profile.columns.has("ranges.name") && { name: "size", title: "Sizes", tables: sizeSections },
    ofText("thread", "Threads"),
    ofText("process", "Processes"),
  ];
  return views.flatMap((view) => view || []);
});
