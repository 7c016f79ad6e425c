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

/** Numbers sequences of words by 64 bits of hash. A Map would take a second for a million. */
class Numbering {
  /** @param {number} most */
  constructor(most) {
    const slots = 2 ** Math.ceil(Math.log2(1.5 * most + 2));
    this.mask = slots - 1;
    /** Each slot has the two halves of a hash, and its number plus one. */
    this.slots = new Int32Array(3 * slots);
    this.hash = new Int32Array(2);
    this.count = 0;
  }

  /** @param {number} word */
  add(word) {
    const { hash } = this;
    const low = Math.imul(hash[0] + word + 1, 0x9e3779b1);
    const high = Math.imul(hash[1] ^ word ^ (low >>> 7), 0x85ebca6b);
    hash[0] = low ^ (low >>> 15);
    hash[1] = high ^ (high >>> 13);
  }

  /** The number of what was added since the last call. */
  finish() {
    const { hash, slots, mask } = this;
    let slot = hash[0] & mask;
    while (
      slots[3 * slot + 2] !== 0 &&
      (slots[3 * slot] !== hash[0] || slots[3 * slot + 1] !== hash[1])
    ) {
      slot = (slot + 1) & mask;
    }
    if (slots[3 * slot + 2] === 0) {
      slots[3 * slot] = hash[0];
      slots[3 * slot + 1] = hash[1];
      slots[3 * slot + 2] = ++this.count;
    }
    hash[0] = hash[1] = 0;
    return slots[3 * slot + 2] - 1;
  }
}

/** Stacks that look alike in the text report share a row. */
const groupByGist = memo((/** @type {Search} */ search) => {
  const { sites, calls, frames, siteCount } = profile;
  const lineOfFrame = framesByLine().ofFrame;
  const rowOfSite = new Int32Array(siteCount).fill(NO_ROW);
  const numbering = new Numbering(siteCount);
  const gist = new Gist(search);
  for (let site = 0; site < siteCount; site++) {
    if (!search.kept[site]) continue;
    gist.load(site);
    numbering.add(sites.category[site]);
    numbering.add(profile.isCode(gist.beyond()) ? 0 : sites.end[site]);
    numbering.add(gist.wrapper === ROOT ? 0 : frames.name[calls.frame[gist.wrapper]]);
    for (let i = 0; i < gist.count; i++) {
      numbering.add(2 * lineOfFrame[calls.frame[gist.calls[i]]] + Number(gist.followsGap(i)));
    }
    rowOfSite[site] = numbering.finish();
  }
  return { rowOfSite, count: numbering.count };
});
