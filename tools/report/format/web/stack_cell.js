// A stack in a table: its gist, which opens to every frame.

const STACK_HEADING = { title: "Innermost frame first", isText: true };

/**
 * A link to a stack that has nothing of the present metric changes to one that it has.
 * @param {number} site
 */
function metricFor(site) {
  const has = (/** @type {Metric} */ { name }) =>
    profile.uses(name) && profile.values(name)[site] !== 0;
  const other = has(metricOf(readState())) ? undefined : report.metrics.find(has);
  return other ? { metric: other.name } : {};
}

/** @param {number} call @param {Search} search @param {boolean} inFull */
function frameLine(call, search, inFull) {
  const frame = profile.calls.frame[call];
  const { plainName, file, module, isInlined, isNamed } = profile.frames;
  const [name, plain] = [profile.nameOf(frame), profile.texts[plainName[frame]]];
  const library = profile.libraryOf(frame);
  /* What matched is shown, even if it is a template's argument or the library. */
  const shown = inFull || (search.isIn(name) && !search.isIn(plain)) ? name : plain;
  const places = new Set([profile.placeOf(frame)]);
  if (isNamed[frame] && (inFull || search.isIn(library))) places.add(library);
  if (inFull && isInlined[frame]) places.add("(inlined)");
  const place = span("place", ...search.marked([...places].join(" ")));
  place.title = profile.texts[file[frame] || module[frame]];
  return span("frame", element("span", { title: name }, ...search.marked(shown)), " ", place);
}

/** @param {number} site @param {Search} search */
function gistLines(site, search) {
  const gist = new Gist(search).load(site);
  const lines = Array.from(gist.calls.subarray(0, gist.count), (call, i) => {
    const line = frameLine(call, search, false);
    const frame = profile.calls.frame[call];
    const library = profile.libraryOf(frame);
    const repeats = i > 0 && profile.libraryOf(profile.calls.frame[gist.calls[i - 1]]) === library;
    if (repeats && profile.placeOf(frame) === library) line.lastChild?.remove();
    if (gist.followsGap(i)) line.prepend(span("place", "… "));
    return line;
  });
  if (gist.count === 0) lines.push(span("frame", NO_STACK));
  if (gist.wrapper !== ROOT) {
    const wrapper = profile.frames.plainName[profile.calls.frame[gist.wrapper]];
    lines[0].append(span("place", ` via ${profile.texts[wrapper]}`));
  }
  const category = profile.sites.category[site];
  if (category !== 0) lines[0].append(" ", span("tag", ...search.marked(profile.pathOf(category))));
  const beyond = gist.beyond();
  if (profile.isCode(beyond)) lines[lines.length - 1].append(span("place", " …"));
  else if (beyond !== ROOT) lines.push(frameLine(beyond, search, false));
  return lines;
}

/** @param {number} site @param {Search} search @param {number} count of the stacks in its row */
function wholeStack(site, search, count) {
  const list = element("ol", {});
  const owner = profile.sites.owner[site];
  for (let call = profile.sites.call[site]; call !== ROOT; call = profile.calls.parent[call]) {
    const className = call > owner ? "wrapper" : "";
    list.append(element("li", { className }, frameLine(call, search, true)));
  }
  const only = `${count > 1 ? "like" : "stack"}:${site}`;
  const links = element("p", {});
  if (count > 1) {
    const all = linkTo(toView("stack", { only, ...metricFor(site) }), "List them");
    links.append("The largest of the stacks that begin like this. ", all, " · ");
  }
  links.append(
    linkTo(toView("overview", { only, zoom: "", ...metricFor(site) }), "Show in the graph"),
  );
  return [links, list];
}

/** @param {number} site @param {Search} search */
function stackCell(site, search, count = 1) {
  const lines = gistLines(site, search);
  if (count > 1) lines[0].append(" ", span("tag", formatCounted(count, "stack")));
  const details = element("details", { className: "code" }, element("summary", {}, ...lines));
  const fill = () => details.append(...wholeStack(site, search, count));
  details.addEventListener("toggle", fill, { once: true });
  return details;
}
