// The flame graph, callers above callees. Calls are numbered so that a parent precedes its children.

const ROOT = 0;
const ROW_PIXELS = 20;
const LETTER_PIXELS = 7.3;
const NARROWEST_PIXELS = 1.5;

class Flame {
  constructor(data, isDiff) {
    this.data = data;
    this.isDiff = isDiff;
    this.focus = ROOT;
    this.query = "";
    this.children = data.parents.map(() => []);
    data.parents.forEach((parent, call) => call !== ROOT && this.children[parent].push(call));

    const callOf = (event) => event.target.closest("button")?.call;
    const point = (event) => this.describe(callOf(event) ?? this.focus);
    byId("flame").onclick = (event) => this.zoom(callOf(event) ?? this.focus);
    byId("flame").onmouseover = point;
    byId("flame").addEventListener("focusin", point);
  }

  nameOf(call) {
    return this.data.names[this.data.functions[call]];
  }

  measure(metric, direction) {
    const { parents } = this.data;
    const pairs = this.data[metric][direction];
    this.metric = metric;
    this.sign = direction === "up" ? 1 : -1;
    this.sizes = new Float64Array(parents.length);
    for (let i = 0; i < pairs.length; i += 2) this.sizes[pairs[i]] = pairs[i + 1];
    for (let call = parents.length - 1; call > ROOT; call--) {
      this.sizes[parents[call]] += this.sizes[call];
    }
    for (const calls of this.children) calls.sort((a, b) => this.sizes[b] - this.sizes[a]);
    if (this.sizes[this.focus] === 0) this.focus = ROOT;
    this.search(this.query);
  }

  // Memory under two matches, as in recursion, counts once.
  search(query) {
    const { parents, functions, names } = this.data;
    const wanted = query.trim().toLowerCase();
    const hits = names.map((name) => wanted !== "" && name.toLowerCase().includes(wanted));
    this.query = query;
    this.matches = functions.map((name, call) => call !== ROOT && hits[name]);
    this.leads = new Uint8Array(parents.length);
    const found = new Float64Array(parents.length);
    for (let call = parents.length - 1; call > ROOT; call--) {
      found[parents[call]] += this.matches[call] ? this.sizes[call] : found[call];
      this.leads[parents[call]] = found[parents[call]] > 0;
    }
    byId("found").textContent = wanted === "" ? "" : `${this.amount(found[ROOT])} under matches`;
    byId("flame").classList.toggle("searching", wanted !== "");
    this.draw();
  }

  zoom(call) {
    this.focus = call;
    this.draw();
    byId("flame").querySelector("button:not(.caller)")?.focus();
  }

  amount(size) {
    const figure = formatFigure(this.metric, size * this.sign || 0, this.isDiff);
    return `${figure} (${formatShare(size, this.sizes[ROOT])})`;
  }

  describe(call) {
    const merged =
      this.data.merged > 0 ? " The narrowest calls are merged into their callers." : "";
    let text = `${this.amount(this.sizes[call])} in ${this.nameOf(call)}`;
    if (call === ROOT) text += `. Click a call to zoom in.${merged}`;
    byId("pointed").textContent = this.sizes[ROOT] > 0 ? text : "Nothing to show in this metric.";
  }

  colour(name) {
    let hash = 0;
    for (const letter of name) hash = (hash * 31 + letter.codePointAt(0)) % 9973;
    const hue = this.sign > 0 ? 12 + (hash % 36) : 190 + (hash % 30);
    return `hsl(${hue} 85% ${68 + (hash % 11)}%)`;
  }

  // The last parts of a qualified name say the most.
  label(name, pixels) {
    const letters = Math.floor(pixels / LETTER_PIXELS) - 1;
    if (name.length <= letters) return name;
    const parts = name.replace(/(?<=\w)<.*>/, "<>").split("::");
    while (parts.length > 1 && parts.join("::").length > letters) parts.shift();
    return letters >= 3 ? parts.join("::") : "";
  }

  box(call, depth, left, width) {
    const name = this.nameOf(call);
    const title = `${name}\n${this.amount(this.sizes[call])}`;
    const box = element("button", { call, title }, this.label(name, width * this.pixels));
    box.classList.toggle("match", this.matches[call]);
    box.classList.toggle("leads", this.leads[call] > 0);
    box.style.cssText = `top: ${depth * ROW_PIXELS}px; left: ${left * 100}%;
                         width: ${width * 100}%; background: ${this.colour(name)}`;
    return box;
  }

  draw() {
    const boxes = new DocumentFragment();
    const callers = [];
    this.pixels = byId("flame").clientWidth;
    for (let call = this.focus; call !== ROOT;) callers.unshift((call = this.data.parents[call]));
    callers.forEach((call, depth) => {
      boxes.appendChild(this.box(call, depth, 0, 1)).classList.add("caller");
    });

    const whole = this.sizes[this.focus];
    const pending = whole > 0 ? [{ call: this.focus, depth: callers.length, left: 0 }] : [];
    let rows = 0;
    for (const { call, depth, left } of pending) {
      boxes.append(this.box(call, depth, left, this.sizes[call] / whole));
      rows = depth + 1;
      let next = left;
      for (const child of this.children[call]) {
        const width = this.sizes[child] / whole;
        if (width * this.pixels < NARROWEST_PIXELS) break;
        pending.push({ call: child, depth: depth + 1, left: next });
        next += width;
      }
    }
    byId("flame").replaceChildren(boxes);
    byId("flame").style.height = `${rows * ROW_PIXELS}px`;
    byId("reset").disabled = this.focus === ROOT;
    this.describe(this.focus);
  }
}
