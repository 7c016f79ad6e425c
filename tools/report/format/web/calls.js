// Passes over the whole tree of calls. Each is a few plain loops, since it may have millions.

/** By call: its first callee, and the next callee of its parent. ROOT ends a list. */
const calleeLists = memo(() => {
  const { parent } = profile.calls;
  const first = new Int32Array(parent.length);
  const next = new Int32Array(parent.length);
  for (let call = parent.length - 1; call > ROOT; call--) {
    next[call] = first[parent[call]];
    first[parent[call]] = call;
  }
  return { first, next };
});

/**
 * For each call, the sum of the kept sites under it.
 * @param {Float64Array} ofSites
 * @param {Uint8Array} kept
 */
function sumByCall(ofSites, kept) {
  const { parent } = profile.calls;
  const { call: callOfSite } = profile.sites;
  const sums = new Float64Array(parent.length);
  for (let site = 0; site < kept.length; site++) {
    if (kept[site]) sums[callOfSite[site]] += ofSites[site];
  }
  for (let call = parent.length - 1; call > ROOT; call--) {
    if (sums[call] !== 0) sums[parent[call]] += sums[call];
  }
  return sums;
}

/**
 * By the text of a name: the sum of the sites that have that function anywhere in their stacks. In
 * a recursion only the outermost call counts.
 * @param {Float64Array} ofSites
 * @param {Uint8Array} kept
 */
function sumWithCallees(ofSites, kept) {
  const ofCalls = sumByCall(ofSites, kept);
  const { first, next } = calleeLists();
  const { parent, frame } = profile.calls;
  const { name, isLabel } = profile.frames;
  const sums = new Float64Array(profile.texts.length);
  const depths = new Int32Array(sums.length);
  for (let call = first[ROOT]; call !== ROOT;) {
    const entered = frame[call];
    if (!isLabel[entered] && depths[name[entered]]++ === 0) sums[name[entered]] += ofCalls[call];
    let following = first[call];
    for (; following === ROOT && call !== ROOT; call = parent[call]) {
      if (!isLabel[frame[call]]) depths[name[frame[call]]]--;
      following = next[call];
    }
    call = following;
  }
  return sums;
}

/**
 * The kept sites that lie under a marked call. It spoils the marks.
 * @param {Uint8Array} marked
 * @param {Uint8Array} kept
 */
function sitesUnder(marked, kept) {
  const { parent } = profile.calls;
  const { call: callOfSite } = profile.sites;
  for (let call = 1; call < parent.length; call++) marked[call] |= marked[parent[call]];
  const sites = kept.slice();
  for (let site = 0; site < sites.length; site++) sites[site] &= marked[callOfSite[site]];
  return sites;
}
