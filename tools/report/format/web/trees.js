// The two trees that the flame graph draws. A box is split into its children only when it is wide
// enough to show them, so the cost follows what is on the screen.

/** The calls of one function, or of one line, that have the same way to the root. */
class Box {
  /** @param {Box | null} parent @param {number} frame @param {Int32Array} items */
  constructor(parent, frame, items) {
    this.parent = parent;
    this.frame = frame;
    /** Calls or sites: the tree knows which. */
    this.items = items;
    this.isOneLine = true;
    this.matches = false;
    /** In a diff, what grew and what shrank both add to the width. */
    this.width = 0;
    this.value = 0;
    /** @type {Box[] | null} */
    this.children = null;
  }

  /** From the root down to its parent. */
  ancestors() {
    const boxes = [];
    for (let box = this.parent; box !== null; box = box.parent) boxes.push(box);
    return boxes.reverse();
  }
}

/** @typedef {{search: Search, kept: Uint8Array, metric: Metric, byLine: boolean}} TreeOptions */

class Tree {
  /** @param {TreeOptions} options */
  constructor({ search, kept, metric, byLine }) {
    this.search = search;
    this.kept = kept;
    this.metric = metric;
    this.byLine = byLine;
    this.keyOfFrame = byLine ? framesByLine().ofFrame : profile.frames.name;
    this.placeOfKey = new Int32Array(byLine ? framesByLine().names.length : profile.texts.length);
    this.root = new Box(null, ROOT, Int32Array.of(ROOT));
    /** Both by item. */
    this.values = this.widths = profile.values(metric.name);
  }

  rootName() {
    return this.root.value === this.metric.whole ? "all" : "all that matches";
  }

  /**
   * Widest first.
   * @param {Box} box
   */
  childrenOf(box) {
    box.children ??= this.split(box).sort((a, b) => b.width - a.width);
    return box.children;
  }

  /** @abstract @param {Box} _box @returns {Box[]} */
  split(_box) {
    return [];
  }

  /**
   * The sites that a box stands for.
   * @abstract
   * @param {Box} _box
   */
  sitesOf(_box) {
    return this.kept;
  }

  /**
   * Makes a box of the items whose frames have one key, for each key. It sorts the items in place,
   * and each box gets its part of them. Those with the root's frame get none.
   * @param {Box} parent
   * @param {Int32Array} items
   * @param {Int32Array} frames
   */
  partition(parent, items, frames) {
    const { keyOfFrame, placeOfKey, values, widths, search } = this;
    const { line, file } = profile.frames;
    const boxes = [new Box(parent, ROOT, items)];
    const counts = [0];
    for (let i = 0; i < items.length; i++) {
      const frame = frames[i];
      let place = frame === ROOT ? 0 : placeOfKey[keyOfFrame[frame]];
      if (place === 0 && frame !== ROOT) {
        place = placeOfKey[keyOfFrame[frame]] = boxes.push(new Box(parent, frame, items)) - 1;
        counts.push(0);
      }
      const box = boxes[place];
      box.value += values[items[i]];
      box.width += widths[items[i]];
      if (search.matches[frame]) box.matches = true;
      if (line[frame] !== line[box.frame] || file[frame] !== file[box.frame]) box.isOneLine = false;
      counts[place]++;
      frames[i] = place;
    }
    let end = 0;
    const next = boxes.map((box, place) => {
      placeOfKey[keyOfFrame[box.frame]] = 0;
      box.items = items.subarray(end, (end += counts[place]));
      return end - counts[place];
    });
    const unsorted = items.slice();
    for (let i = 0; i < unsorted.length; i++) items[next[frames[i]]++] = unsorted[i];
    return boxes.slice(1);
  }

  /**
   * What the address calls a box: a hash of its name, which outlasts a reload.
   * @param {Box} box
   */
  tagOf({ frame }) {
    const name = profile.nameOf(frame) + (this.byLine ? profile.frames.line[frame] : "");
    return hashOf(name).toString(36);
  }

  /** @param {Box} box */
  pathTo(box) {
    return [...box.ancestors(), box]
      .slice(1)
      .map((step) => this.tagOf(step))
      .join(".");
  }

  /**
   * The box at the end of a path, or else the last one on it that is there.
   * @param {string} path
   */
  follow(path) {
    let box = this.root;
    for (const tag of path === "" ? [] : path.split(".")) {
      const child = this.childrenOf(box).find((found) => this.tagOf(found) === tag);
      if (!child) break;
      box = child;
    }
    return box;
  }
}

/**
 * FNV-1a.
 * @param {string} text
 */
function hashOf(text) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}

/** Callers above their callees. The items are calls. */
class TopDownTree extends Tree {
  /** @param {TreeOptions} options */
  constructor(options) {
    super(options);
    const ofSites = this.values;
    this.values = sumByCall(ofSites, this.kept);
    this.widths = report.isDiff ? sumByCall(ofSites.map(Math.abs), this.kept) : this.values;
    this.root.value = this.values[ROOT];
    this.root.width = this.widths[ROOT];
  }

  /** @override @param {Box} box */
  split(box) {
    const { first, next } = calleeLists();
    const callees = [];
    for (const call of box.items) {
      for (let callee = first[call]; callee !== ROOT; callee = next[callee]) {
        if (this.widths[callee] > 0) callees.push(callee);
      }
    }
    const items = Int32Array.from(callees);
    return this.partition(
      box,
      items,
      items.map((call) => profile.calls.frame[call]),
    );
  }

  /** @override @param {Box} box */
  sitesOf(box) {
    if (box === this.root) return this.kept;
    const marked = new Uint8Array(profile.calls.parent.length);
    for (const call of box.items) marked[call] = 1;
    return sitesUnder(marked, this.kept);
  }
}

/** The functions that are blamed, and below each its callers. The items are sites. */
class BottomUpTree extends Tree {
  /** @param {TreeOptions} options */
  constructor(options) {
    super(options);
    const { kept, values, root } = this;
    this.widths = report.isDiff ? values.map(Math.abs) : values;
    /** By site: its next call. A site is in only one box that has not been split. */
    this.cursors = profile.sites.owner.slice();
    const sites = new Int32Array(kept.length);
    let count = 0;
    for (let site = 0; site < kept.length; site++) {
      if (!kept[site] || values[site] === 0) continue;
      sites[count++] = site;
      root.value += values[site];
      root.width += this.widths[site];
    }
    root.items = sites.subarray(0, count);
  }

  /** @override @param {Box} box */
  split(box) {
    const { cursors } = this;
    const { items } = box;
    const { parent, frame } = profile.calls;
    const frames = new Int32Array(items.length);
    for (let i = 0; i < items.length; i++) {
      const call = cursors[items[i]];
      frames[i] = frame[call];
      cursors[items[i]] = parent[call];
    }
    return this.partition(box, items, frames);
  }

  /** @override @param {Box} box */
  sitesOf(box) {
    if (box === this.root) return this.kept;
    const sites = new Uint8Array(this.kept.length);
    for (const site of box.items) sites[site] = 1;
    return sites;
  }
}
