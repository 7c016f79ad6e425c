// How every table looks. On a narrow screen the name goes above its figures.

/**
 * @typedef {{title: string, isText?: boolean, isSorted?: boolean, sortBy?: Partial<State>}} Heading
 */

const USUAL_ROWS = 30;
const MOST_ROWS = 5000;

/** @param {State} state */
function rowLimit(state, usual = USUAL_ROWS) {
  const asked = Math.floor(Number(state.rows));
  return Math.min(asked > 0 ? asked : report.options.top || usual, MOST_ROWS);
}

/** @param {Heading} heading */
function headingCell({ title, isText, isSorted, sortBy }) {
  const content = sortBy ? linkTo(sortBy, title) : title;
  const cell = element("th", { scope: "col", className: isText ? "text" : "" }, content);
  if (isSorted) cell.setAttribute("aria-sort", readState().order ? "ascending" : "descending");
  return cell;
}

/** @param {Heading} heading @param {Content} content */
function bodyCell({ title, isText, isSorted }, content) {
  const isZero = typeof content === "string" && /^(0|0(\.0+)? \w*B|)$/.test(content);
  const cell = element("td", {}, content);
  cell.dataset.title = title;
  cell.classList.toggle("text", Boolean(isText));
  cell.classList.toggle("sorted", Boolean(isSorted));
  cell.classList.toggle("zero", isZero);
  return cell;
}

/**
 * The last column holds the names.
 * @param {Heading[]} headings
 * @param {Content[][]} rows
 */
function table(headings, rows) {
  if (rows.length === 0) return "";
  const line = (/** @type {Content[]} */ cells) =>
    element("tr", {}, ...cells.map((cell, i) => bodyCell(headings[i], cell)));
  return element(
    "table",
    {},
    element("thead", {}, element("tr", {}, ...headings.map(headingCell))),
    element("tbody", {}, ...rows.map(line)),
  );
}

/**
 * What stands below a table that was cut short.
 * @param {number} shown
 * @param {number} count
 */
function moreRows(shown, count, rest = "") {
  if (count === 0) return element("p", { className: "more" }, "Nothing to show.");
  if (shown >= count) return "";
  const more = linkTo({ rows: String(Math.max(4 * shown, 10)) }, "Show more");
  const text = `${formatCount(count - shown)} more${rest}. `;
  return element(
    "p",
    { className: "more" },
    text,
    shown < MOST_ROWS ? more : "Search to find them.",
  );
}

/** @param {string} id @param {string} title @param {Content[]} children */
function section(id, title, ...children) {
  return element("section", { id }, title && element("h2", {}, title), ...children);
}

/**
 * A share, with a bar behind it.
 * @param {number} part
 * @param {number} whole
 */
function shareCell(part, whole) {
  return withBar(span("share", formatShare(part, whole)), part / whole);
}

/** @param {HTMLElement} cell @param {number} share of its width */
function withBar(cell, share) {
  cell.style.setProperty("--share", `${100 * share || 0}%`);
  return cell;
}
