// Loads the data, and starts the page.

/** @type {Report} */
let report;
/** @type {Profile} */
let profile;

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

  addEventListener("popstate", renderEarlierState);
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
