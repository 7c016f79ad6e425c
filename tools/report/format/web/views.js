// The views, and what each shows of the state.

/**
 * A view that sums stacks has the metric, the scope and their sum above it.
 * @typedef {{name: string, title: string, sumsStacks?: boolean, show: (query: Query) => Content[]}}
 *   View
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

/** @param {Query} query */
function showOverview(query) {
  const { state, search, kept, metric } = query;
  if (report.timeline.length > 1) timeline().show(query, false);
  const tree = treeOf(search, kept, metric, state.graph === "bottom-up", state.boxes === "lines");
  const zoom = tree.follow(state.zoom);
  flame().show(tree, zoom);
  byId("zoom-out", HTMLButtonElement).disabled = zoom === tree.root;
  return [
    ...textSections(query, "overview"),
    profile.hasStacks ? gistsSection(query, tree, zoom) : categoriesSection(query),
    growthSection(query, 3),
  ];
}

/** @param {Query} query */
function showTimeline(query) {
  timeline().show(query, true);
  return [changesSection(query), growthSection(query, USUAL_ROWS)];
}

/** Those that the report has anything for. */
const offeredViews = memo(() => {
  const hasTables = (/** @type {string} */ name) => report.tables.some(({ view }) => view === name);
  const asked = report.options.view;
  /** @type {(name: string, title: string, show: View["show"]) => View | false} */
  const ofStacks = (name, title, show) =>
    (profile.hasStacks || name === asked) && { name, title, show, sumsStacks: true };
  /** @type {(name: string, title: string) => View | false} */
  const ofText = (name, title) =>
    (hasTables(name) || name === asked) && {
      name,
      title,
      show: (query) => textSections(query, name),
    };
  /** @type {(View | false)[]} */
  const views = [
    { name: "overview", title: "Overview", show: showOverview, sumsStacks: true },
    ofStacks("stack", "Stacks", (query) => [
      stacksSection(query, groupBySite(), query.metric.heading, USUAL_ROWS),
    ]),
    ofStacks("function", "Functions", (query) => [ownersSection(query, "function")]),
    ofStacks("library", "Libraries", (query) => [ownersSection(query, "library")]),
    (profile.categories.path.length > 1 || hasTables("category") || asked === "category") && {
      name: "category",
      title: "Categories",
      show: (query) => [categoriesSection(query), ...textSections(query, "category")],
    },
    report.timeline.length > 1 && { name: "timeline", title: "Timeline", show: showTimeline },
    ofText("size", "Sizes"),
    ofText("thread", "Threads"),
    ofText("process", "Processes"),
  ];
  return views.flatMap((view) => view || []);
});
