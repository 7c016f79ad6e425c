// The chart of memory over time. The pointer or the arrow keys choose a span of it.

/** @typedef {{left: number, top: number, width: number, height: number}} Area */

/**
 * How far along the timeline a point is, from 0 to 1.
 * @param {number} point
 */
function progressAt(point) {
  const { timeline } = report;
  return (
    (timeline[point].ms - timeline[0].ms) / (timeline[timeline.length - 1].ms - timeline[0].ms || 1)
  );
}

/**
 * @param {ArrayLike<number>} values
 * @param {number} most
 * @param {Area} area
 * @param {string} className
 */
function polyline(values, most, area, className) {
  const points = Array.from(values, (value, i) => [
    area.left + progressAt(i) * area.width,
    area.top + (1 - value / most) * area.height,
  ]);
  return shape("polyline", { points: points.join(" "), class: className });
}

/** @param {Float64Array} values @param {string} className */
function sparkline(values, className) {
  const line = polyline(
    values,
    Math.max(...values, 1),
    { left: 1, top: 1, width: 88, height: 16 },
    className,
  );
  return shape("svg", { width: 90, height: 18, "aria-hidden": "true" }, line);
}

/** @param {Area} area @param {number} most @param {number} step */
function axes(area, most, step) {
  const { timeline } = report;
  const shapes = [];
  for (let bytes = 0; bytes <= most; bytes += step) {
    const y = area.top + (1 - bytes / most) * area.height;
    shapes.push(
      shape("line", { x1: area.left, x2: area.left + area.width, y1: y, y2: y }),
      shape("text", { x: area.left - 6, y: y + 4, "text-anchor": "end" }, formatBytes(bytes)),
    );
  }
  const ticks = area.width < 500 ? 2 : 6;
  for (let tick = 0; tick <= ticks; tick++) {
    const ms =
      timeline[0].ms + (tick / ticks) * (timeline[timeline.length - 1].ms - timeline[0].ms);
    const place = { x: area.left + (tick / ticks) * area.width, y: area.top + area.height + 16 };
    shapes.push(
      shape(
        "text",
        { ...place, "text-anchor": tick < ticks ? "middle" : "end" },
        formatDuration(ms),
      ),
    );
  }
  return shapes;
}

class Timeline {
  constructor() {
    this.chart = byId("chart");
    this.area = { left: 0, top: 0, width: 0, height: 0 };
    this.kept = new Uint8Array();
    this.pointed = shape("rect", { class: "pointed" });
    /** The step at which a drag began, or 0. A step has the number of the point that ends it. */
    this.anchor = 0;

    this.chart.addEventListener("pointermove", (event) => this.point(this.spanAt(event)));
    this.chart.addEventListener("pointerdown", (event) => {
      this.anchor = this.spanAt(event).to;
      this.chart.setPointerCapture(event.pointerId);
    });
    this.chart.addEventListener("pointerup", (event) => {
      if (this.anchor !== 0) this.choose(this.spanAt(event), true);
      this.anchor = 0;
    });
    this.chart.addEventListener("pointercancel", () => (this.anchor = 0));
    this.chart.addEventListener("pointerleave", () => this.point(null));
    this.chart.addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {Query} query @param {boolean} inFull */
  show({ state, kept }, inFull) {
    const live = report.timeline.map((point) => point.live);
    const committed = report.timeline.map((point) => point.committed);
    const span = spanOf(state);
    const changes = inFull ? largestChanges(kept, span) : [];
    const highest = Math.max(
      4,
      ...live,
      ...committed,
      ...changes.flatMap(({ bytes }) => [...bytes]),
    );
    const step = 2 ** Math.ceil(Math.log2(highest / (inFull ? 5 : 3)));
    const most = Math.ceil(highest / step) * step;
    const left = 14 + 7 * formatBytes(most).length;
    const width = this.chart.clientWidth;
    const area = { left, top: 8, width: width - left - 2, height: inFull ? 220 : 64 };
    this.area = area;
    this.kept = kept;
    const hasMappings = committed.some(Boolean);
    byId("legend-mapped").hidden = !hasMappings;
    this.chart.replaceChildren(
      shape(
        "svg",
        { width, height: area.height + 30 },
        inFull ? this.cover(shape("rect", { class: "chosen" }), span) : "",
        this.pointed,
        ...axes(area, most, step),
        hasMappings ? polyline(committed, most, area, "mapped") : "",
        polyline(live, most, area, "heap"),
        ...changes.map(({ bytes }, i) => polyline(bytes, most, area, `series-${i}`)),
      ),
    );
    this.point(null);
  }

  /** @param {SVGElement} rectangle @param {{from: number, to: number}} span */
  cover(rectangle, { from, to }) {
    const { left, top, width, height } = this.area;
    const box = {
      x: left + progressAt(from) * width,
      y: top,
      height,
      width: (progressAt(to) - progressAt(from)) * width,
    };
    for (const [key, value] of Object.entries(box)) rectangle.setAttribute(key, String(value));
    return rectangle;
  }

  /**
   * The step under the pointer, and in a drag all from the anchor to it.
   * @param {PointerEvent} event
   */
  spanAt({ clientX }) {
    const x =
      (clientX - this.chart.getBoundingClientRect().left - this.area.left) / this.area.width;
    let step = 1;
    while (step < report.timeline.length - 1 && progressAt(step) < x) step++;
    const anchor = this.anchor || step;
    return { from: Math.min(anchor, step) - 1, to: Math.max(anchor, step) };
  }

  /** @param {{from: number, to: number} | null} span */
  point(span) {
    this.cover(this.pointed, span ?? { from: 0, to: 0 });
    if (!span) {
      byId("moment").textContent =
        "Click or drag, or use the arrow keys and Shift, to see which stacks moved it.";
      return;
    }
    const { ms, live, committed } = report.timeline[span.to];
    const mapped = committed === 0 ? "" : `, ${formatBytes(committed)} committed`;
    const change = formatChange(BYTES, totalAt(span.to) - totalAt(span.from));
    const [first] = largestChanges(this.kept, span);
    let text = `At ${formatDuration(ms)}: ${formatBytes(live)} live${mapped} (${change})`;
    if (first) {
      const owner = profile.frames.plainName[profile.calls.frame[profile.sites.owner[first.site]]];
      text += `. ${formatChange(BYTES, first.change)} in ${profile.texts[owner]}`;
    }
    byId("moment").textContent = text;
  }

  /** @param {{from: number, to: number}} span @param {boolean} isStep */
  choose({ from, to }, isStep) {
    go(toView("timeline", { span: `${from}-${to}` }), isStep);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const move = ["ArrowLeft", "Enter", "ArrowRight"].indexOf(event.key) - 1;
    if (move < -1 || isShortcut(event)) return;
    event.preventDefault();
    const state = readState();
    let { from, to } = spanOf(state);
    if (!event.shiftKey) [from, to] = [from + move, to + move];
    else if (move < 0) from--;
    else to += move;
    const isFirst = state.view !== "timeline" || state.span === "";
    if (from >= 0 && to < report.timeline.length) this.choose({ from, to }, isFirst);
  }
}
