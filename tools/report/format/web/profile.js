// The profile: the one source of every figure for a call, a stack, a function or a library.

/** The call above all others. Since no frame is that, it also stands for "no call". */
const ROOT = 0;

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

class Profile {
  /** @param {Columns} columns */
  constructor(columns) {
    this.columns = columns;
    /** Names and paths are indexes into this. Text 0 is "". */
    this.texts = columns.texts;
    /** @type {Map<string, Float64Array>} */
    this.figureColumns = new Map();

    const frame = this.table("frames", "name");
    /** A label is no code: it is the root, a mark such as [cut], or a part of a category's path. */
    this.frames = {
      name: frame("name"),
      plainName: frame("plain-name"),
      file: frame("file"),
      line: frame("line"),
      module: frame("module"),
      isNamed: frame("named"),
      isInlined: frame("inlined"),
      isLabel: frame("label"),
    };

    const call = this.table("calls", "back", 1);
    /** A parent's index is below its child's. next is the distance to what follows in a gist. */
    this.calls = { parent: call("back"), frame: call("frame"), next: call("next") };
    const { parent } = this.calls;
    for (let i = 0; i < parent.length; i++) parent[i] = i - parent[i];

    const site = this.table("sites", "call");
    /** call is the innermost. The owner is the one that is blamed, and has a next of its own. */
    this.sites = {
      call: site("call"),
      owner: site("owner"),
      next: site("next"),
      hasWrapper: site("via"),
      category: site("category"),
      end: site("end"),
    };
    const { call: calls, owner } = this.sites;
    this.siteCount = calls.length;
    for (let i = 1; i < calls.length; i++) calls[i] += calls[i - 1];
    for (let i = 0; i < calls.length; i++) owner[i] = this.climb(calls[i], owner[i]);

    const category = this.table("categories", "path");
    this.categories = { path: category("path"), parent: category("parent") };
  }

  /**
   * A reader of a table's columns.
   * @param {string} table
   * @param {string} first is never left out
   */
  table(table, first, leastRows = 0) {
    const known = this.columns.read(Int32Array, `${table}.${first}`, leastRows);
    return (/** @type {string} */ name) =>
      name === first ? known : this.columns.read(Int32Array, `${table}.${name}`, known.length);
  }

  /** @param {string} name @param {number} rows */
  figures(name, rows) {
    let values = this.figureColumns.get(name);
    if (values === undefined) {
      values = name.includes(".variance.")
        ? new Float64Array(new Float32Array(this.columns.read(Int32Array, name, rows).buffer))
        : this.columns.read(Float64Array, name, rows);
      this.figureColumns.set(name, values);
    }
    return values;
  }

  /**
   * By site.
   * @param {string} metric
   */
  values(metric) {
    return this.figures(`sites.${metric}`, this.siteCount);
  }

  /**
   * In a diff, what each site held at first; or null.
   * @param {string} metric
   */
  valuesBefore(metric) {
    const isKnown = report.isDiff && report.hasStacks;
    return isKnown ? this.figures(`sites.before.${metric}`, this.siteCount) : null;
  }

  /**
   * Null if the values are exact.
   * @param {string} metric
   */
  variances(metric) {
    const name = `sites.variance.${metric}`;
    return this.columns.has(name) ? this.figures(name, this.siteCount) : null;
  }

  /**
   * Whether any site has some of it.
   * @param {string} metric
   */
  uses(metric) {
    return this.columns.has(`sites.${metric}`);
  }

  /** @param {number} call @param {number} steps */
  climb(call, steps) {
    for (; steps > 0; steps--) call = this.calls.parent[call];
    return call;
  }

  /** @param {number} call */
  isCode(call) {
    return this.frames.isLabel[this.calls.frame[call]] === 0;
  }

  /** @param {number} frame */
  nameOf(frame) {
    return this.texts[this.frames.name[frame]];
  }

  /** @param {number} frame */
  libraryOf(frame) {
    return baseName(this.texts[this.frames.module[frame]]);
  }

  /**
   * "file.c:12", else the library, else "" if the name says so already.
   * @param {number} frame
   */
  placeOf(frame) {
    const { file, line, isNamed } = this.frames;
    if (file[frame] === 0) return isNamed[frame] ? this.libraryOf(frame) : "";
    return baseName(this.texts[file[frame]]) + (line[frame] === 0 ? "" : `:${line[frame]}`);
  }

  /** @param {number} category */
  pathOf(category) {
    return this.texts[this.categories.path[category]];
  }

  /**
   * Numbers the frames so that those with equal names share a number.
   * @param {(frame: number) => string} nameOf
   */
  classifyFrames(nameOf) {
    /** @type {Map<string, number>} */
    const numbers = new Map();
    const ofFrame = this.frames.name.map((_, frame) => {
      const name = nameOf(frame);
      if (!numbers.has(name)) numbers.set(name, numbers.size);
      return numbers.get(name) ?? 0;
    });
    return { ofFrame, names: [...numbers.keys()] };
  }
}
