// Sums and ranks rows of sites, in the order of rows.c.

/**
 * Half the width of an estimate's 95% interval; 0 if it is exact.
 * @param {number} variance
 */
function errorOf(variance) {
  return Math.round(1.96 * Math.sqrt(variance));
}

/** The sum of some sites in one metric. */
class Sum {
  /** @param {Metric} metric */
  constructor(metric) {
    this.metric = metric;
    this.values = profile.values(metric.name);
    this.valuesBefore = profile.valuesBefore(metric.name);
    this.variances = profile.variances(metric.name);
    this.value = this.before = this.variance = 0;
    /** How many of the sites have some of the metric, and the one that has the most. */
    this.count = 0;
    this.largest = -1;
    this.heldBefore = this.heldAfter = false;
  }

  /** @param {Metric} metric @param {Uint8Array} kept */
  static of(metric, kept) {
    const sum = new Sum(metric);
    for (let site = 0; site < kept.length; site++) if (kept[site]) sum.add(site);
    return sum;
  }

  /** @param {number} site */
  add(site) {
    const value = this.values[site];
    this.value += value;
    if (value !== 0) this.count++;
    if (this.largest < 0 || Math.abs(value) > Math.abs(this.values[this.largest])) {
      this.largest = site;
    }
    if (this.variances) this.variance += this.variances[site];
    if (!this.valuesBefore) return;
    const before = this.valuesBefore[site];
    this.before += before;
    this.heldBefore ||= before !== 0;
    this.heldAfter ||= before + value !== 0;
  }

  error() {
    return errorOf(this.variance);
  }

  fate() {
    if (this.heldBefore === this.heldAfter) return "";
    return this.heldAfter ? "new" : "gone";
  }

  /** "6.1 MiB ± 0.2 MiB, 15% of all", or "+6.1 MiB, now 8.0 MiB" */
  toString() {
    const { metric } = this;
    const share = formatShare(this.value, metric.whole);
    return [
      formatFigure(metric, this.value),
      this.variance > 0 ? ` ± ${formatAmount(metric, this.error())}` : "",
      share && `, ${share} of all`,
      this.valuesBefore ? `, now ${formatAmount(metric, this.before + this.value)}` : "",
    ].join("");
  }
}

/**
 * The heaviest rows or, with a sign of -1, the lightest. It sorts only those that may be among
 * them.
 * @param {Float64Array} weights
 * @param {Float64Array} ties
 * @param {number} limit
 * @param {number} sign
 */
function firstRows(weights, ties, limit, sign) {
  /** @type {(a: number, b: number) => number} */
  const compare = (a, b) => sign * (weights[b] - weights[a] || ties[b] - ties[a] || a - b);
  /** @type {number[]} */
  let rows = [];
  let worst = NO_ROW;
  for (let row = 0; row < weights.length; row++) {
    if (weights[row] === 0 || (worst !== NO_ROW && compare(row, worst) > 0)) continue;
    if (rows.push(row) < 2 * limit) continue;
    rows = rows.sort(compare).slice(0, limit);
    worst = rows[limit - 1];
  }
  return rows.sort(compare).slice(0, limit);
}

class Ranking {
  /** @param {Grouping} grouping @param {Uint8Array} kept @param {string[]} metrics are added up */
  constructor(grouping, kept, metrics) {
    this.grouping = grouping;
    this.kept = kept;
    this.weights = this.sumByRow(metrics);
    this.ties = this.sumByRow(["total-bytes"]);
    /** How many rows have any weight. */
    this.count = 0;
    for (let row = 0; row < grouping.count; row++) if (this.weights[row] !== 0) this.count++;
  }

  /** @param {string[]} metrics */
  sumByRow(metrics) {
    const { kept } = this;
    const { rowOfSite, count } = this.grouping;
    const sums = new Float64Array(count);
    for (const metric of metrics.filter((name) => profile.uses(name))) {
      const values = profile.values(metric);
      for (let site = 0; site < kept.length; site++) {
        if (kept[site]) sums[rowOfSite[site]] += values[site];
      }
    }
    return sums;
  }

  /** @param {number} limit */
  first(limit, sign = 1) {
    return firstRows(this.weights, this.ties, limit, sign);
  }

  /**
   * As the text report picks a diff's stacks: a fall takes the place of a smaller rise, but rises
   * keep half of the places.
   * @param {number} limit
   */
  extremes(limit) {
    const head = this.first(limit);
    const falls = report.isDiff ? this.first(limit, -1) : [];
    const half = Math.floor(head.length / 2);
    const tail = [];
    for (const row of falls) {
      const rise = this.weights[head[head.length - 1]];
      if (rise > 0 && (-this.weights[row] <= rise || tail.length >= half)) break;
      head.pop();
      tail.unshift(row);
    }
    return [...head, ...tail];
  }

  /**
   * For each of the rows, a sum in each of the metrics.
   * @param {number[]} rows
   * @param {Metric[]} metrics
   */
  sums(rows, metrics) {
    const { kept } = this;
    const { rowOfSite, count } = this.grouping;
    const sums = rows.map(() => metrics.map((metric) => new Sum(metric)));
    const places = new Int32Array(count);
    rows.forEach((row, place) => (places[row] = place + 1));
    for (let site = 0; site < kept.length; site++) {
      if (!kept[site] || places[rowOfSite[site]] === 0) continue;
      for (const sum of sums[places[rowOfSite[site]] - 1]) sum.add(site);
    }
    return sums;
  }
}
