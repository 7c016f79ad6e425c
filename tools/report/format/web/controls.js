// The controls above the views. They change the address, and are set from it in turn.

/**
 * The selectors, each named after what it chooses.
 * @type {(keyof State)[]}
 */
const SELECTORS = ["metric", "sums", "order", "graph", "boxes", "side"];

const totalOf = memo((/** @type {Metric} */ metric, /** @type {Uint8Array} */ kept) =>
  Sum.of(metric, kept),
);

/** Esc undoes one thing at a time. */
function stepOut() {
  const { search, only } = readState();
  const isTyping = document.activeElement === byId("search") && search !== "";
  const isZoomed = !byId("graph-section").hidden && !byId("zoom-out", HTMLButtonElement).disabled;
  if (isZoomed && !isTyping) go({ zoom: "" });
  else if (search !== "") go({ search: "" });
  else if (only !== "") go({ only: "" });
}

function connectControls() {
  byId("views").append(
    ...offeredViews().map(({ name, title }) => element("a", { id: `view-${name}` }, title)),
  );
  byId("metric").append(...report.metrics.map(({ name, title }) => new Option(title, name)));
  for (const key of SELECTORS) {
    const selector = byId(key, HTMLSelectElement);
    const isOtherTree = key === "graph" || key === "boxes";
    selector.addEventListener("change", () =>
      go({ [key]: selector.value, ...(isOtherTree && { zoom: "" }) }),
    );
  }
  byId("zoom-out").addEventListener("click", () => {
    go({ zoom: "" });
    byId("flame").focus();
  });

  /* A run of typing is one step for Back. */
  const search = byId("search", HTMLInputElement);
  let typedTo = "";
  search.addEventListener("input", () => {
    go({ search: search.value }, addressOf({}) !== typedTo);
    typedTo = addressOf({});
  });
  search.addEventListener("blur", () => (typedTo = ""));
  const focusSearch = () => {
    search.focus();
    search.select();
  };

  document.addEventListener("keydown", (event) => {
    if (isShortcut(event) || event.isComposing) return;
    if (event.key === "Escape") stepOut();
    else if (event.key === "/" && event.target !== search) focusSearch();
    else return;
    event.preventDefault();
  });
  /* The browser would scroll to the top for an address with nothing in it. */
  document.addEventListener("click", (event) => {
    const address =
      event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
    if (!address || !address.startsWith("#") || event.shiftKey || isShortcut(event)) return;
    event.preventDefault();
    go(parseState(address));
  });
}

/** @param {Query} query @param {View} view @param {string} scope */
function setControls({ state, metric, kept }, view, scope) {
  for (const { name } of offeredViews()) {
    const link = byId(`view-${name}`, HTMLAnchorElement);
    link.href = addressOf(toView(name));
    link.setAttribute("aria-current", name === view.name ? "page" : "false");
  }
  for (const key of SELECTORS) {
    const selector = byId(key, HTMLSelectElement);
    selector.value = key === "metric" ? metric.name : state[key];
    if (selector.selectedIndex < 0) selector.selectedIndex = 0;
  }
  const search = byId("search", HTMLInputElement);
  if (search.value !== state.search) search.value = state.search;
  byId("metric-label").hidden = !view.sumsStacks && view.name !== "category";
  byId("sums").hidden = view.name !== "function";
  byId("order").hidden = byId("side").hidden = !report.isDiff;
  byId("no-stacks").hidden = report.hasStacks;
  byId("graph").hidden = byId("boxes").hidden = !report.hasStacks;
  byId("graph-section").hidden = view.name !== "overview";
  byId("timeline").hidden =
    report.timeline.length < 2 || !["overview", "timeline"].includes(view.name);

  const chip = byId("scope", HTMLAnchorElement);
  chip.hidden =
    scope === "" || !(view.sumsStacks || ["timeline", "size", "leak"].includes(view.name));
  chip.href = addressOf({ only: "" });
  chip.textContent = `Only ${scope}`;
  const sum = totalOf(metric, kept);
  const stacks = report.hasStacks ? `, in ${formatCounted(sum.count, "stack")}` : "";
  byId("sum").textContent = view.sumsStacks ? `${sum}${stacks}` : "";
}
