// A scope narrows the page to the sites of one row. The address spells it KIND:NAME.

/** @typedef {{title: string, holds: (site: number) => boolean}} Scope */

/** @param {string} kind @param {string} name @param {Grouping} grouping @returns {Scope} */
function namedScope(kind, name, grouping) {
  const row = grouping.names?.indexOf(name);
  return { title: `${kind} ${name}`, holds: (site) => grouping.rowOfSite[site] === row };
}

/**
 * With its descendants, unless it is the root.
 * @param {string} path
 * @returns {Scope}
 */
function categoryScope(path) {
  const { parent } = profile.categories;
  const inside = new Uint8Array(parent.length);
  for (let i = 0; i < inside.length; i++) {
    inside[i] = profile.pathOf(i) === path || (parent[i] !== 0 && inside[parent[i]]) ? 1 : 0;
  }
  return { title: `category ${path}`, holds: (site) => inside[profile.sites.category[site]] === 1 };
}

/** @param {string} name @param {Search} search @returns {Scope} */
function throughScope(name, search) {
  const { isLabel } = profile.frames;
  const isIt = isLabel.map((label, frame) => Number(!label && profile.nameOf(frame) === name));
  const sites = sitesUnder(
    new Uint8Array(profile.calls.frame.map((frame) => isIt[frame])),
    search.kept,
  );
  return { title: `stacks through ${name}`, holds: (site) => sites[site] === 1 };
}

/** @param {string} kind @param {number} first @param {Grouping} grouping @returns {Scope} */
function stackScope(kind, first, { rowOfSite }) {
  const owner = profile.calls.frame[profile.sites.owner[first] ?? ROOT];
  return {
    title: `${kind} ${profile.nameOf(owner)} ${profile.placeOf(owner)}`,
    holds: (site) => rowOfSite[site] === rowOfSite[first],
  };
}

/** @param {string} only @param {Search} search @returns {Scope | undefined} */
function parseScope(only, search) {
  const [kind] = only.split(":", 1);
  const name = only.slice(kind.length + 1);
  switch (kind) {
    case "function":
      return namedScope(kind, name, groupByFunction());
    case "through":
      return throughScope(name, search);
    case "library":
      return namedScope(kind, name, groupByLibrary());
    case "category":
      return categoryScope(name);
    case "stack":
      return stackScope("one stack in", Number(name), groupBySite());
    case "like":
      return stackScope("one row of stacks in", Number(name), groupByGist(search));
    default:
      return undefined;
  }
}

/** The sites that the search and the scope leave. */
const select = memo((/** @type {Search} */ search, /** @type {string} */ only) => {
  const scope = parseScope(only, search);
  const kept = scope ? search.kept.map((is, site) => is & Number(scope.holds(site))) : search.kept;
  return { kept, title: scope?.title ?? "" };
});
