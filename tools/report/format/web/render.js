// Renders the state: at the next frame the controls and the drawings, and after that the tables.
// Keys that come meanwhile are taken together, and spare the tables that nobody would have seen.

const searchFor = memo((/** @type {string} */ typed) => new Search(typed));
const pending = { frame: 0, tables: 0, scrollY: NaN };

/**
 * @template {{name: string}} Item
 * @param {Item[]} items
 * @param {string[]} names the first choice first
 */
function named(items, ...names) {
  return names.flatMap((name) => items.filter((item) => item.name === name))[0] ?? items[0];
}

/** @param {State} state */
function metricOf(state) {
  return named(report.metrics, state.metric, report.options.metric);
}

/**
 * A link that was followed may be gone, and the focus must not fall back to the start of the page.
 * @param {Element | null} focused
 * @param {View} view
 * @returns {() => void} puts it where it belongs, once the tables are new
 */
function rememberFocus(focused, view) {
  const tab = byId(`view-${view.name}`);
  const within = tab.getAttribute("aria-current") === "page" ? focused?.closest("section")?.id : "";
  const rows = [...(focused?.closest("section")?.querySelectorAll("tbody tr") ?? [])];
  /* "Show more" leads to the first new row. */
  const row = focused?.closest(".more")
    ? rows.length
    : rows.findIndex((it) => it.contains(focused));
  return () => {
    if (!(focused instanceof HTMLElement) || focused === document.body) return;
    const isLost = [focused, document.body].some((it) => it === document.activeElement);
    if (focused.offsetParent !== null || !isLost) return;
    const place = row < 0 ? "th[aria-sort] a" : `tbody tr:nth-child(${row + 1}) :is(a, summary)`;
    const successor = within ? document.querySelector(`#${within} ${place}`) : null;
    (successor instanceof HTMLElement ? successor : tab).focus();
  };
}

function render() {
  const state = readState();
  const view = named(offeredViews(), state.view, openingView());
  const metric = metricOf(state);
  const search = searchFor(state.search);
  const { kept, title } = select(search, state.only);
  const query = { state, metric, search, kept };
  const restoreFocus = rememberFocus(document.activeElement, view);
  setControls(query, view, title);
  view.draw?.(query);
  pending.tables = setTimeout(() => {
    byId("tables").replaceChildren(...view.tables(query));
    byId("tables").setAttribute("aria-busy", "false");
    restoreFocus();
    if (pending.scrollY >= 0) scrollTo(0, pending.scrollY);
    pending.scrollY = NaN;
  });
}

function scheduleRender() {
  byId("tables").setAttribute("aria-busy", "true");
  cancelAnimationFrame(pending.frame);
  clearTimeout(pending.tables);
  pending.frame = requestAnimationFrame(render);
}

/**
 * The browser scrolls back before the tables are there, so that is done again.
 * @param {PopStateEvent} event
 */
function renderEarlierState(event) {
  pending.scrollY = Number(event.state?.scrollY);
  scheduleRender();
}
