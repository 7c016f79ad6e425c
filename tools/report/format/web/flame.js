// The flame graph as a control: one tab stop, in which the pointer or the arrow keys pick a bar.

const LAYOUT_SLICE_MS = 25;

class Flame {
  constructor() {
    this.window = byId("flame");
    this.canvas = byId("flame-canvas", HTMLCanvasElement);
    /** @type {FlameLayout | null} */
    this.layout = null;
    /** @type {{row: number, bar: Bar | undefined}} */
    this.cursor = { row: 0, bar: undefined };
    this.timer = 0;

    this.canvas.addEventListener("pointermove", (event) => this.pointAt(event));
    this.canvas.addEventListener("pointerleave", () => this.pointAtZoom());
    this.canvas.addEventListener("click", (event) => {
      /* The second half of a double click would meet another box. */
      if (event.detail < 2) this.zoomInto(this.pointAt(event));
    });
    this.window.addEventListener("keydown", (event) => this.press(event));
    for (const type of ["scroll", "focus", "blur"]) {
      this.window.addEventListener(type, () => this.paint());
    }
  }

  /** @param {Tree} tree @param {Box} zoom */
  show(tree, zoom) {
    const isNew = this.layout?.zoom !== zoom;
    this.layout = new FlameLayout(tree, zoom, this.window.clientWidth);
    this.extend();
    if (isNew) this.window.scrollTop = 0;
    this.pointAtZoom();
    this.paint();
  }

  /** Adds rows for a moment, and goes on later, so that a deep graph holds up no key. */
  extend() {
    const { layout } = this;
    if (!layout) return;
    const deadline = performance.now() + LAYOUT_SLICE_MS;
    while (!layout.isComplete && performance.now() < deadline) layout.addRow();
    byId("flame-rows").style.height = `${layout.rows.length * ROW_PIXELS}px`;
    this.window.setAttribute("aria-busy", String(!layout.isComplete));
    clearTimeout(this.timer);
    if (layout.isComplete) return;
    this.timer = setTimeout(() => {
      this.extend();
      this.paint();
    });
  }

  paint() {
    if (!this.layout) return;
    const isShown =
      this.cursor.row !== this.layout.zoomRow || this.window.matches(":focus-visible");
    this.canvas.style.height = `${this.window.clientHeight}px`;
    paintFlame(
      this.canvas,
      this.layout,
      this.window.scrollTop,
      isShown ? this.cursor.bar : undefined,
    );
  }

  /** @param {number} row @param {Bar | undefined} bar */
  moveTo(row, bar) {
    if (bar && bar === this.cursor.bar) return;
    this.cursor = { row, bar };
    byId("pointed").replaceChildren(...this.describe(bar));
    this.paint();
  }

  pointAtZoom() {
    const row = this.layout?.zoomRow ?? 0;
    this.moveTo(row, this.layout?.rows[row]?.[0]);
  }

  /** @param {MouseEvent} event */
  pointAt({ offsetX, offsetY }) {
    const row = Math.floor((offsetY + this.window.scrollTop) / ROW_PIXELS);
    const bar = this.layout?.barAt(row, offsetX / this.canvas.clientWidth);
    this.canvas.classList.toggle("clickable", Boolean(bar?.box));
    if (bar) this.moveTo(row, bar);
    else this.pointAtZoom();
    return bar;
  }

  /** @param {Bar | undefined} bar */
  zoomInto(bar) {
    if (bar?.box && this.layout) go({ zoom: this.layout.tree.pathTo(bar.box) });
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { layout } = this;
    const { row, bar } = this.cursor;
    if (!layout || !bar || isShortcut(event)) return;
    const bars = layout.rows[row];
    const index = bars.indexOf(bar);
    const inside = bar.left + layout.narrowest / 2;
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.step(row - 1, layout.barAt(row - 1, inside)),
      ArrowDown: () => this.step(row + 1, layout.barAt(row + 1, inside)),
      ArrowLeft: () => this.step(row, bars[index - 1]),
      ArrowRight: () => this.step(row, bars[index + 1]),
      Enter: () => this.zoomInto(bar),
      Backspace: () => this.zoomInto(layout.rows[layout.zoomRow - 1]?.[0]),
    };
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** @param {number} row @param {Bar | undefined} bar */
  step(row, bar) {
    if (!bar) return;
    const { scrollTop, clientHeight } = this.window;
    const least = (row + 2) * ROW_PIXELS - clientHeight;
    this.window.scrollTop = Math.min(Math.max(scrollTop, least), (row - 1) * ROW_PIXELS);
    this.moveTo(row, bar);
  }

  /** @param {Bar | undefined} bar @returns {Content[]} */
  describe(bar) {
    if (!bar || !this.layout) return [span("figure", "Nothing to show")];
    const { box } = bar;
    if (!box) {
      const count = formatCount(bar.more ?? 0);
      return [
        span("figure", `${count} are too narrow to draw. Zoom in, search, or see the tables.`),
      ];
    }
    const { tree } = this.layout;
    const { metric } = tree;
    const { value, width, frame } = box;
    /* Only an estimate needs its sites, and a sample has few of them. */
    const error = profile.variances(metric.name) ? Sum.of(metric, tree.sitesOf(box)).error() : 0;
    const share = formatShare(value, metric.whole);
    const [grew, shrank] = [value + width, value - width].map((sum) =>
      formatChange(metric, sum / 2),
    );
    const figure = [
      formatFigure(metric, value),
      error === 0 ? "" : ` ± ${formatAmount(metric, error)}`,
      share && `, ${share} of all`,
      Math.abs(value) === width ? "" : ` (${grew}, ${shrank})`,
    ];
    const file = baseName(profile.texts[profile.frames.file[frame]]);
    const place = box.isOneLine ? profile.placeOf(frame) : `${file}, several lines`;
    const places = [...new Set([place, profile.libraryOf(frame)])].filter(Boolean);
    return [
      span("figure", figure.join("")),
      span("place", places.join(" in ")),
      span("code", box === tree.root ? tree.rootName() : profile.nameOf(frame)),
    ];
  }
}
