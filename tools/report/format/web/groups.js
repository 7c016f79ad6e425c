// Which sites share a row, as in rows.c. Rows are numbered in the order of their first sites.

/** @typedef {{rowOfSite: Int32Array, count: number, names?: string[]}} Grouping */

const NO_ROW = -1;
const NO_STACK = "[no stack]";

const framesByLine = memo(() =>
  profile.classifyFrames((frame) => `${profile.nameOf(frame)}\n${profile.frames.line[frame]}`),
);

/** @type {() => Grouping} */
const groupBySite = memo(() => ({
  rowOfSite: profile.sites.call.map((_, site) => site),
  count: profile.siteCount,
}));

/** @param {(frame: number) => string} nameOf @returns {Grouping} */
function groupByOwner(nameOf) {
  const classes = profile.classifyFrames((frame) =>
    profile.frames.isLabel[frame] ? NO_STACK : nameOf(frame),
  );
  const rowOfClass = new Int32Array(classes.names.length).fill(NO_ROW);
  /** @type {string[]} */
  const names = [];
  const rowOfSite = profile.sites.owner.map((owner) => {
    const found = classes.ofFrame[profile.calls.frame[owner]];
    if (rowOfClass[found] === NO_ROW) rowOfClass[found] = names.push(classes.names[found]) - 1;
    return rowOfClass[found];
  });
  return { rowOfSite, count: names.length, names };
}

const groupByFunction = memo(() => groupByOwner((frame) => profile.nameOf(frame)));
const groupByLibrary = memo(() => groupByOwner((frame) => profile.libraryOf(frame) || "[unknown]"));

/** 64 bits of hash for each site. They keep a million rows apart, with no object for any. */
class SiteHashes {
  constructor() {
    this.low = new Int32Array(profile.siteCount);
    this.high = new Int32Array(profile.siteCount);
  }

  /** @param {number} site @param {number} word */
  add(site, word) {
    const low = Math.imul(this.low[site] + word + 1, 0x9e3779b1);
    const high = Math.imul(this.high[site] ^ word ^ (low >>> 7), 0x85ebca6b);
    this.low[site] = low ^ (low >>> 15);
    this.high[site] = high ^ (high >>> 13);
  }

  /**
   * A row for each hash. In a loop of its own, the table's cache misses overlap.
   * @param {Uint8Array} kept
   * @returns {Grouping}
   */
  group(kept) {
    const { low, high } = this;
    const rowOfSite = new Int32Array(kept.length).fill(NO_ROW);
    /** Each slot has the first site of a row, plus one. */
    const slots = new Int32Array(2 ** Math.ceil(Math.log2(4 * kept.length + 1)));
    const mask = slots.length - 1;
    let count = 0;
    for (let site = 0; site < kept.length; site++) {
      for (let slot = low[site] & mask; kept[site]; slot = (slot + 1) & mask) {
        const first = slots[slot] - 1;
        if (first >= 0 && (low[first] !== low[site] || high[first] !== high[site])) continue;
        if (first < 0) slots[slot] = site + 1;
        rowOfSite[site] = first < 0 ? count++ : rowOfSite[first];
        break;
      }
    }
    return { rowOfSite, count };
  }
}

/** Stacks that look alike in the text report share a row. */
const groupByGist = memo((/** @type {Search} */ search) => {
  const { sites, calls, frames } = profile;
  const { kept } = search;
  const lineOfFrame = framesByLine().ofFrame;
  const hashes = new SiteHashes();
  const gist = new Gist(search);
  for (let site = 0; site < kept.length; site++) {
    if (!kept[site]) continue;
    gist.load(site);
    hashes.add(
      site,
      4 * sites.category[site] + (profile.isCode(gist.beyond()) ? 0 : sites.end[site]),
    );
    hashes.add(site, gist.wrapper === ROOT ? 0 : frames.name[calls.frame[gist.wrapper]]);
    for (let i = 0; i < gist.count; i++) {
      hashes.add(site, 2 * lineOfFrame[calls.frame[gist.calls[i]]] + (gist.followsGap(i) ? 1 : 0));
    }
  }
  return hashes.group(kept);
});
