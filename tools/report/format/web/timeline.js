// Line charts of bytes against time.

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

// times and values are parallel; the line fills the box, with top at its upper edge.
function polyline(times, values, top, box, className) {
  const span = times.at(-1) - times[0] || 1;
  const points = values.map((value, i) => {
    const x = box.left + ((times[i] - times[0]) / span) * box.width;
    return `${x},${box.top + (1 - value / top) * box.height}`;
  });
  return shape("polyline", { points: points.join(" "), class: className });
}

function sparkline(timeline, values) {
  const times = timeline.map((point) => point.unix_ms);
  const box = { left: 1, top: 1, width: 88, height: 16 };
  const line = polyline(times, values, Math.max(...values, 1), box, "heap");
  return shape("svg", { width: 90, height: 18 }, line);
}

function drawTimeline(timeline, startedMs) {
  const TICKS = 4;
  const series = [
    { key: "live_bytes", title: "Live heap", className: "heap" },
    { key: "committed_bytes", title: "Committed mappings", className: "mapped" },
  ].filter(({ key }) => timeline.some((point) => point[key] !== 0));
  byId("timeline").hidden = timeline.length < 2;
  if (timeline.length < 2) return;

  const width = byId("timeline-chart").clientWidth;
  const box = { left: 76, top: 10, width: width - 110, height: 140 };
  const times = timeline.map((point) => point.unix_ms);
  const most = Math.max(TICKS, ...series.flatMap(({ key }) => timeline.map((point) => point[key])));
  const step = 2 ** Math.floor(Math.log2(most / TICKS));
  const top = Math.ceil(most / TICKS / step) * step * TICKS;
  const chart = shape("svg", { width, height: 176, role: "img", "aria-label": "Memory over time" });
  for (let tick = 0; tick <= TICKS; tick++) {
    const part = tick / TICKS;
    const x = box.left + part * box.width;
    const y = box.top + (1 - part) * box.height;
    const age = times[0] + part * (times.at(-1) - times[0]) - startedMs;
    chart.append(
      shape("line", { x1: box.left, x2: box.left + box.width, y1: y, y2: y }),
      shape("text", { x: box.left - 8, y: y + 4, "text-anchor": "end" }, formatBytes(part * top)),
      shape("text", { x, y: 170, "text-anchor": "middle" }, formatDuration(age)),
    );
  }
  for (const { key, className } of series) {
    chart.append(
      polyline(
        times,
        timeline.map((point) => point[key]),
        top,
        box,
        className,
      ),
    );
  }
  byId("timeline-chart").replaceChildren(chart);
  byId("timeline-legend").replaceChildren(
    ...series.map(({ title, className }) => element("span", { className }, `━ ${title}`)),
  );
}
