// Where the flame graph's boxes lie: rows from the top, worked out one at a time.

/**
 * left and width are shares of the graph's. A caller lies above the box that is zoomed into, and
 * may stand for more callers than itself. With no box, it is what is too narrow to draw.
 * @typedef {{box: Box | null, left: number, width: number, isCaller?: boolean, more?: number}} Bar
 */

const NARROWEST_PIXELS = 2;

class FlameLayout {
  /** @param {Tree} tree @param {Box} zoom @param {number} pixels */
  constructor(tree, zoom, pixels) {
    this.tree = tree;
    this.zoom = zoom;
    this.narrowest = NARROWEST_PIXELS / pixels;
    /** However deep the zoom, its callers take three rows: the root and the nearest two. */
    const callers = zoom.ancestors();
    const more = callers.splice(1, Math.max(callers.length - 3, 0)).length;
    /** @type {Bar[][]} */
    this.rows = callers.map((box, i) => [
      { box, left: 0, width: 1, isCaller: true, more: i === 1 ? more : 0 },
    ]);
    this.zoomRow = this.rows.length;
    this.isComplete = !(zoom.width > 0);
    if (!this.isComplete) this.rows.push([{ box: zoom, left: 0, width: 1 }]);
  }

  addRow() {
    const row = this.rows[this.rows.length - 1].flatMap((bar) => this.barsBelow(bar));
    this.isComplete = row.length === 0;
    if (!this.isComplete) this.rows.push(row);
  }

  /** @param {Bar} bar */
  barsBelow({ box, left }) {
    /** @type {Bar[]} */
    const bars = [];
    const rest = { box: null, left, width: 0, more: 0 };
    for (const child of box ? this.tree.childrenOf(box) : []) {
      const width = child.width / this.zoom.width;
      if (width >= this.narrowest) {
        bars.push({ box: child, left: rest.left, width });
        rest.left += width;
      } else {
        rest.width += width;
        rest.more++;
      }
    }
    return rest.width >= this.narrowest ? [...bars, rest] : bars;
  }

  /** @param {number} row @param {number} x as a share of the graph's width */
  barAt(row, x) {
    while (row >= this.rows.length && !this.isComplete) this.addRow();
    return this.rows[row]?.find(({ left, width }) => left <= x && x < left + width);
  }
}
