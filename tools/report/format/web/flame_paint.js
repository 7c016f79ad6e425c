// Draws the flame graph's rows on a canvas.

const ROW_PIXELS = 20;
const LIBRARY_HUES = [28, 205, 46, 8, 180, 75, 230, 130];
const MATCH_HUE = 290;
const GROWTH_HUE = 8;
const SHRINKAGE_HUE = 210;

/** The libraries with the most frames get the hues that differ most. */
const huesOfModules = memo(() => {
  /** @type {Map<number, number>} */
  const counts = new Map();
  for (const module of profile.frames.module) counts.set(module, (counts.get(module) ?? 0) + 1);
  const ranked = [...counts].sort((a, b) => b[1] - a[1]);
  return new Map(ranked.map(([module], i) => [module, LIBRARY_HUES[i % LIBRARY_HUES.length]]));
});

/** @param {Bar} bar @param {Search} search @param {boolean} isDark */
function colourOf({ box, isCaller }, search, isDark) {
  /** @type {(hue: number, strength: number, shade?: number) => string} */
  const colour = (hue, strength, shade = 0) => {
    const lightness = isDark ? 24 + 7 * strength + shade : 88 - 10 * strength - shade;
    return `hsl(${hue} ${strength * (isDark ? 50 : 75)}% ${lightness}%)`;
  };
  if (!box || isCaller || box.parent === null) return colour(0, 0);
  const name = profile.nameOf(box.frame);
  const isLabel = profile.frames.isLabel[box.frame];
  if (box.matches || (isLabel && search.isIn(name))) return colour(MATCH_HUE, 1, 4);
  if (report.isDiff) {
    return colour(
      box.value > 0 ? GROWTH_HUE : SHRINKAGE_HUE,
      Math.sqrt(Math.abs(box.value) / box.width),
    );
  }
  if (isLabel && name.startsWith("[")) return colour(0, 0);
  const hue = huesOfModules().get(profile.frames.module[box.frame]) ?? 0;
  return colour(hue + (hashOf(name) % 9) - 4, 1, hashOf(name) % 7);
}

/**
 * The last parts of a qualified name say the most, and so does the offset of a frame with no name.
 * @param {string} name
 * @param {number} letters
 */
function shorten(name, letters) {
  const parts = name.split(/(?<=::)|(?=\+0x)/);
  while (parts.length > 1 && parts.join("").length > letters) parts.shift();
  const rest = parts.join("");
  return rest.length <= letters ? rest : `${rest.slice(0, letters - 1)}…`;
}

/** @param {Bar} bar @param {Tree} tree @param {number} letters */
function labelOf({ box, more }, tree, letters) {
  if (!box) return letters > 16 ? `${formatCount(more ?? 0)} narrow` : "";
  const { plainName, line } = profile.frames;
  let name = box === tree.root ? tree.rootName() : profile.texts[plainName[box.frame]];
  if (tree.byLine && line[box.frame] !== 0) name += `:${line[box.frame]}`;
  if (more) return `… ${formatCount(more)} more › ${shorten(name, letters - 14)}`;
  const figure = formatFigure(tree.metric, box.value);
  return name.length + 2 + figure.length <= letters ? `${name}  ${figure}` : shorten(name, letters);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {FlameLayout} layout
 * @param {number} scrolled pixels
 * @param {Bar | undefined} outlined
 */
function paintFlame(canvas, { rows, tree }, scrolled, outlined) {
  const { clientWidth: pixels, clientHeight: height } = canvas;
  canvas.width = Math.round(pixels * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  if (!context) return;
  const { color, fontFamily } = getComputedStyle(canvas);
  const isDark = matchMedia("(prefers-color-scheme: dark)").matches;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${fontFamily}`;
  context.textBaseline = "middle";
  context.strokeStyle = color;
  context.lineWidth = 2;
  const letterPixels = context.measureText("m").width;
  const last = Math.min(rows.length, (scrolled + height) / ROW_PIXELS);
  for (let row = Math.floor(scrolled / ROW_PIXELS); row < last; row++) {
    const y = row * ROW_PIXELS - scrolled;
    for (const bar of rows[row]) {
      const x = Math.round(bar.left * pixels);
      const width = Math.round((bar.left + bar.width) * pixels) - x - 1;
      context.fillStyle = colourOf(bar, tree.search, isDark);
      context.fillRect(x, y, Math.max(width, 1), ROW_PIXELS - 1);
      if (bar === outlined) context.strokeRect(x + 1, y + 1, width - 2, ROW_PIXELS - 3);
      const letters = Math.floor((width - 6) / letterPixels);
      context.fillStyle = color;
      if (letters >= 3) context.fillText(labelOf(bar, tree, letters), x + 4, y + 10, width - 6);
    }
  }
}
