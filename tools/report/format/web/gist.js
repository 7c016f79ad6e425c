// Gists: a stack's owner and its nearest callers that are worth a line. wrappers.c has said which
// those are. Only the place of a search's match is settled here, as make_gist() does for --filter.

const GIST_CALLS = 4;

/** One is loaded with site after site, since there may be a million. */
class Gist {
  /** @param {Search} search */
  constructor(search) {
    this.nearestMatch = search.nearestMatch;
    this.calls = new Int32Array(GIST_CALLS);
    this.count = 0;
    /** The call that the first one made, if that is the owner and this a wrapper; or ROOT. */
    this.wrapper = ROOT;
  }

  /** @param {number} site */
  load(site) {
    const { calls, sites } = profile;
    const owner = sites.owner[site];
    let match = this.nearestMatch[owner];
    let inner = ROOT;
    for (let call = sites.call[site]; call !== owner; call = calls.parent[call]) {
      if (this.nearestMatch[owner] === ROOT && this.nearestMatch[call] === call) match = call;
      inner = call;
    }
    let call = profile.isCode(owner) ? Math.max(owner, match) : ROOT;
    this.wrapper = call === owner && sites.hasWrapper[site] ? inner : ROOT;
    for (this.count = 0; call !== ROOT;) {
      this.calls[this.count++] = call;
      if (this.count === GIST_CALLS) break;
      const steps = call === owner ? sites.next[site] : calls.next[call];
      let next = owner;
      if (call <= owner) next = steps === 0 ? ROOT : profile.climb(call, steps);
      const isLast = this.count + 1 === GIST_CALLS;
      call = match !== ROOT && match < call && (match > next || isLast) ? match : next;
    }
    return this;
  }

  /**
   * Whether calls are left out before this one.
   * @param {number} index
   */
  followsGap(index) {
    return index > 0 && this.calls[index] !== profile.calls.parent[this.calls[index - 1]];
  }

  /** What lies beyond the last call. */
  beyond() {
    return this.count === 0 ? ROOT : profile.calls.parent[this.calls[this.count - 1]];
  }
}
