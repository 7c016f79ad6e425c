// A search, which keeps the same stacks as --filter does.

const searchableTexts = memo(() => {
  const names = profile.texts.map((text) => text.toLowerCase());
  return { names, baseNames: names.map(baseName) };
});

class Search {
  /**
   * With nothing typed, it finds what the command's --filter matched.
   * @param {string} typed
   */
  constructor(typed) {
    this.typed = typed.trim().toLowerCase();
    this.text = this.typed || report.options.filter.toLowerCase();
    /** By frame. */
    this.matches = new Uint8Array(profile.frames.name.length);
    /** By call: the innermost match from there outwards, or ROOT. */
    this.nearestMatch = new Int32Array(profile.calls.parent.length);
    /** By site. */
    this.kept = new Uint8Array(profile.siteCount).fill(1);
    if (this.text !== "") this.findMatches();
    if (this.typed !== "") this.dropOthers();
  }

  /** @param {string} name */
  isIn(name) {
    return this.text !== "" && name.toLowerCase().includes(this.text);
  }

  /**
   * For rows that are no stacks.
   * @param {string} name
   */
  keeps(name) {
    const lower = name.toLowerCase();
    return lower.includes(this.typed) && lower.includes(report.options.filter.toLowerCase());
  }

  findMatches() {
    const { matches, nearestMatch, text } = this;
    const { names, baseNames } = searchableTexts();
    const inName = names.map((name) => name.includes(text));
    const inPath = (/** @type {number} */ path) => inName[path] && baseNames[path].includes(text);
    const { name, file, module, isLabel } = profile.frames;
    for (let i = 0; i < matches.length; i++) {
      matches[i] = Number(!isLabel[i] && (inName[name[i]] || inPath(file[i]) || inPath(module[i])));
    }
    const { parent, frame } = profile.calls;
    for (let call = 1; call < parent.length; call++) {
      nearestMatch[call] = matches[frame[call]] ? call : nearestMatch[parent[call]];
    }
  }

  dropOthers() {
    const { kept, nearestMatch } = this;
    const inCategory = profile.categories.path.map((_, category) =>
      Number(category !== 0 && this.isIn(profile.pathOf(category))),
    );
    const { call, category } = profile.sites;
    for (let site = 0; site < kept.length; site++) {
      kept[site] = nearestMatch[call[site]] === ROOT ? inCategory[category[site]] : 1;
    }
  }

  /**
   * A name with what matches marked.
   * @param {string} name
   * @returns {Content[]}
   */
  marked(name) {
    const at = this.text === "" ? -1 : name.toLowerCase().indexOf(this.text);
    if (at < 0) return [name];
    const end = at + this.text.length;
    return [name.slice(0, at), element("mark", {}, name.slice(at, end)), name.slice(end)];
  }
}
