// Sums of the profile's tables whose rows are parts of sites: sizes, leaks and holders.

class SiteParts {
  /** @param {string} table */
  constructor(table) {
    this.table = table;
    /** A site that --filter dropped is -1. */
    this.sites = profile.figures(`${table}.site`, 0).map((sitePlusOne) => sitePlusOne - 1);
  }

  /** @param {string} name */
  column(name) {
    return profile.figures(`${this.table}.${name}`, this.sites.length);
  }

  /**
   * Sums the parts of kept sites that have one key. The first column says which is a key's largest.
   * @param {string[]} names of the columns
   * @param {Uint8Array} kept
   * @param {number} keyCount
   * @param {(part: number, site: number) => number} keyOf may give NO_ROW
   */
  sumByKey(names, kept, keyCount, keyOf) {
    const columns = names.map((name) => this.column(name));
    const sums = names.map(() => new Float64Array(keyCount));
    const counts = new Int32Array(keyCount);
    const largest = new Int32Array(keyCount);
    for (let part = 0; part < this.sites.length; part++) {
      const site = this.sites[part];
      const key = kept[site] ? keyOf(part, site) : NO_ROW;
      if (key === NO_ROW) continue;
      for (let i = 0; i < columns.length; i++) sums[i][key] += columns[i][part];
      const isLarger = Math.abs(columns[0][part]) > Math.abs(columns[0][largest[key]]);
      if (counts[key]++ === 0 || isLarger) largest[key] = part;
    }
    return { sums, counts, largest };
  }

  /**
   * The rows that lead in the first column, each with its sums and its largest part.
   * @param {ReturnType<SiteParts["sumByKey"]>} summed
   * @param {State} state
   */
  rank({ sums, counts, largest }, state) {
    /* Blocks of no bytes are rows too. */
    const weights = sums[0].map((sum, key) => sum || Math.sign(sums[1][key]) / 2);
    const keys = firstRows(
      weights,
      sums[1],
      rowLimit(state, OVERVIEW_STACKS),
      state.order ? -1 : 1,
    );
    const rows = keys.map((key) => ({
      sums: sums.map((column) => column[key]),
      count: counts[key],
      part: largest[key],
      site: this.sites[largest[key]],
    }));
    return { rows, more: moreRows(rows.length, weights.filter(Boolean).length) };
  }
}
