// The page's state. All of it is in the address, so Back, reloading and links work, and every
// control is set from it. What is "" is left out of the address.

const BLANK_STATE = {
  view: "",
  metric: "",
  search: "",
  /** A scope: see scope.js. */
  only: "",
  /** "bottom-up" */
  graph: "",
  /** "lines" */
  boxes: "",
  /** In a diff's graph, "grew" or "shrank" */
  side: "",
  zoom: "",
  /** In the function view, "with-callees" */
  sums: "",
  /** How many rows a table shows. */
  rows: "",
  /** In a diff, "shrank" */
  order: "",
  /** The title of a column, in the tables that have no metrics. */
  sort: "",
  /** Of block sizes. */
  range: "",
  /** Two points of the timeline, as in 3-4. */
  span: "",
};

/** @typedef {typeof BLANK_STATE} State */

/** @param {string} address @returns {State} */
function parseState(address) {
  const given = new URLSearchParams(address.slice(1));
  const entries = Object.keys(BLANK_STATE).map((key) => [key, given.get(key) ?? ""]);
  return Object.fromEntries(entries);
}

function readState() {
  return parseState(location.hash);
}

/** @param {Partial<State>} change */
function addressOf(change) {
  const entries = Object.entries({ ...readState(), ...change });
  return `#${new URLSearchParams(entries.filter(([, value]) => value !== ""))}`;
}

/** @param {Partial<State>} change @param {boolean} isStep whether Back undoes it on its own */
function go(change, isStep = true) {
  const address = addressOf(change);
  if (address === addressOf({})) return;
  if (isStep) {
    history.replaceState({ scrollY }, "");
    history.pushState(null, "", address);
  } else {
    history.replaceState(null, "", address);
  }
  scheduleRender();
}

/** @param {Partial<State>} change @param {Content[]} children */
function linkTo(change, ...children) {
  return element("a", { href: addressOf(change) }, ...children);
}

/**
 * A change to another view, which starts at its top.
 * @param {string} view
 * @param {Partial<State>} more
 */
function toView(view, more = {}) {
  return { view, rows: "", sort: "", ...more };
}
