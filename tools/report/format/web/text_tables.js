// The tables that come ready from the text report: threads, processes and the like.

/**
 * @param {TextTable} source
 * @param {TextColumn} column
 * @param {number} row
 * @param {Search} search
 */
function textCell(source, { kind, cells }, row, search) {
  const cell = cells[row];
  if (typeof cell === "string") return span("code", ...search.marked(cell));
  if (cell === null) return "";
  if (kind === "share") return shareCell(cell, source.whole);
  const format = kind.endsWith("error") ? formatAmount : formatFigure;
  return format({ isCount: kind.startsWith("count") }, cell);
}

/** @param {Query} query @param {TextTable} source @param {number} index */
function textSection({ state, search }, source, index) {
  const columns = source.columns.filter(({ optional, cells }) => !optional || cells.some(Boolean));
  const isFigure = (/** @type {TextColumn} */ { kind }) => kind === "bytes" || kind === "count";
  const names = columns.filter(({ kind }) => kind === "name" || kind === "word");
  const hasNames = columns.some(({ kind }) => kind === "name");
  const rows = [...columns[0].cells.keys()].filter(
    (row) =>
      !hasNames ||
      names.some(({ cells }) => String(cells[row]).toLowerCase().includes(search.typed)),
  );
  const sorted = columns.find((column) => isFigure(column) && column.title === state.sort);
  if (sorted) rows.sort((a, b) => Number(sorted.cells[b]) - Number(sorted.cells[a]));
  if (state.order && hasNames) rows.reverse();

  const headings = columns.map((column) => ({
    title: column.title.replace(/ \(--.*/, ""),
    isText: names.includes(column),
    isSorted: column === sorted,
    sortBy: isFigure(column) ? { sort: column.title } : undefined,
  }));
  const pids = columns.find(({ title }) => title === "PID");
  const cells = rows.slice(0, hasNames ? rowLimit(state) : undefined).map((row) =>
    columns.map((column) => {
      const cell = textCell(source, column, row, search);
      return pids && column.kind === "name" ? processCell(String(pids.cells[row]), cell) : cell;
    }),
  );
  return section(`table-${index}`, "", table(headings, cells), moreRows(cells.length, rows.length));
}

/** @param {Query} query @param {string} view */
function textSections(query, view) {
  return report.tables.flatMap((source, i) =>
    source.view === view ? textSection(query, source, i) : [],
  );
}
