// The verdict of a scan for leaks: what is lost, and what holds the rest. See text_leaks.c.

const OUTLINE_CALLS = 3;
const MOST_LINKS = 12;

const leakParts = memo(() => new SiteParts("leaks"));
const holderParts = memo(() => new SiteParts("holders"));

function hasVerdict() {
  return leakParts().sites.length + holderParts().sites.length > 0;
}

/** @param {Query} query */
function leaksSection({ state, search, kept }) {
  const { rowOfSite, count } = groupByGist(search);
  const names = ["bytes", "blocks", "indirect-bytes", "cycles"];
  const summed = leakParts().sumByKey(names, kept, count, (_, site) => rowOfSite[site]);
  const { rows, more } = leakParts().rank(summed, state);
  const cells = rows.map((row) => {
    const [bytes, blocks, indirectBytes, cycles] = row.sums;
    return [
      formatBytes(bytes),
      formatCount(blocks),
      formatBytes(bytes - indirectBytes),
      formatBytes(indirectBytes),
      formatCount(cycles),
      stackCell(row.site, search, row.count),
    ];
  });
  const titles = ["Lost", "Blocks", "Directly", "Indirectly", "Cycles"];
  const headings = [...titles.map((title, i) => ({ title, isSorted: i === 0 })), STACK_HEADING];
  const remark = "Each row includes the blocks, of any stack, that are lost indirectly through it.";
  if (named(report.metrics, "lost-blocks").whole + rows.length === 0)
    return section("leaks", "No block is lost");
  return section("leaks", "Leaks", element("p", {}, remark), table(headings, cells), more);
}

/**
 * A stack on one line, which leads to it.
 * @param {number} site
 * @param {Search} search
 */
function outlineLink(site, search) {
  const { calls, count } = new Gist(search).load(site);
  const frames = Array.from(
    calls.subarray(0, Math.min(count, OUTLINE_CALLS)),
    (call) => profile.calls.frame[call],
  );
  const outline = frames.map((frame) => profile.texts[profile.frames.plainName[frame]]).join(" < ");
  const change = toView("stack", { only: `stack:${site}`, search: "", ...metricFor(site) });
  /* A stack that --filter dropped is here only by name. */
  const name = profile.values("live-blocks")[site] === 0 ? outline : linkTo(change, outline);
  return count === 0 ? [NO_STACK] : [name, " ", span("place", profile.placeOf(frames[0]))];
}

/**
 * From a holder to its root. A long chain loses its middle.
 * @param {number} holder
 * @param {Search} search
 */
function chainOf(holder, search) {
  const [roots, parents] = ["root", "parent"].map((name) => holderParts().column(name));
  const links = [];
  let link = holder;
  while (roots[link] === 0) links.push((link = parents[link]));
  const skipped = links.splice(MOST_LINKS / 2, Math.max(links.length - MOST_LINKS, 0)).length;
  const heldBy = (/** @type {Content[]} */ name) =>
    span("frame", span("place", "held by "), ...name);
  const lines = links.map((part) => heldBy(outlineLink(holderParts().sites[part], search)));
  if (skipped > 0) lines.splice(MOST_LINKS / 2, 0, span("frame place", `… ${skipped} more`));
  lines.push(heldBy([element("strong", {}, profile.texts[roots[link]])]));
  return element("div", { className: "code chain" }, ...lines);
}

/** @param {Query} query */
function holdersSection({ state, search, kept }) {
  const parts = holderParts();
  const groups = parts.column("group");
  const summed = parts.sumByKey(["bytes", "blocks"], kept, groups.length, (part) => groups[part]);
  const { rows, more } = parts.rank(summed, state);
  const cells = rows.map(({ sums, part, site }) => [
    formatBytes(sums[0]),
    formatCount(sums[1]),
    element("div", {}, stackCell(site, search), chainOf(part, search)),
  ]);
  const headings = [{ title: "Held", isSorted: true }, { title: "Blocks" }, STACK_HEADING];
  return section("holders", "Not lost, and why", table(headings, cells), more);
}
