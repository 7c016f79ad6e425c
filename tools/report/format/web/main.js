// Loads the data, and renders the state whenever it changes.

/** @type {Report} */
let report;
/** @type {Profile} */
let profile;

const searchFor = memo((/** @type {string} */ typed) => new Search(typed));

/**
 * @template {{name: string}} Item
 * @param {Item[]} items
 * @param {string[]} names the first choice first
 */
function named(items, ...names) {
  return names.flatMap((name) => items.filter((item) => item.name === name))[0] ?? items[0];
}

function render() {
  const state = readState();
  const view = named(offeredViews(), state.view, report.options.view);
  const metric = named(report.metrics, state.metric, report.options.metric);
  const search = searchFor(state.search);
  const { kept, title } = select(search, state.only);
  const query = { state, metric, search, kept };
  const focused = document.activeElement;
  const wasShown = byId(`view-${view.name}`).getAttribute("aria-current") === "page";
  setControls(query, view, title);
  byId("tables").replaceChildren(...view.show(query));

  /* A link that was followed may be gone, and the focus must not fall back to the page's start. */
  if (
    focused instanceof HTMLElement &&
    focused !== document.body &&
    focused.offsetParent === null
  ) {
    const successor = focused.id !== "" && wasShown && document.getElementById(focused.id);
    if (successor && !successor.hidden) successor.focus();
    else byId(`view-${view.name}`).focus();
  }
}

/** Keys that come while a large profile is summed are taken together. */
function scheduleRender() {
  const main = byId("main");
  if (main.getAttribute("aria-busy") === "true") return;
  main.setAttribute("aria-busy", "true");
  requestAnimationFrame(() => {
    main.setAttribute("aria-busy", "false");
    render();
  });
}

/** @param {string} id */
function takeData(id) {
  const holder = document.getElementById(id);
  if (!holder) throw new Error("the file is incomplete");
  holder.remove();
  return holder.textContent ?? "";
}

async function start() {
  report = JSON.parse(takeData("report"));
  showHead();
  profile = new Profile(new Columns(await inflate(takeData("profile"))));
  connectControls();
  byId("status").hidden = true;
  byId("main").hidden = false;
  scheduleRender();

  addEventListener("popstate", scheduleRender);
  addEventListener("pageshow", scheduleRender);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => flame().paint());
  /* A phone's height changes as it scrolls, which should close no stack that is open. */
  let width = innerWidth;
  addEventListener("resize", () => {
    if (innerWidth === width) flame().paint();
    else scheduleRender();
    width = innerWidth;
  });
}

addEventListener("DOMContentLoaded", () => {
  start().catch((/** @type {Error} */ error) => {
    byId("status").className = "failed";
    const advice = "The file may be cut short, or the browser too old.";
    byId("status").textContent = `This report cannot be shown (${error.message}). ${advice}`;
  });
});
