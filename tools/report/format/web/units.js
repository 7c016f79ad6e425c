// Figures as units.c writes them.

const BYTES = { isCount: false };
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/**
 * As printf() does it: a tie goes to the even digit.
 * @param {number} value
 * @param {number} decimals
 */
function fixed(value, decimals) {
  const scaled = Math.abs(value) * 10 ** decimals;
  const roundsDown = scaled % 2 === 0.5;
  return (roundsDown ? Math.trunc(value * 10 ** decimals) / 10 ** decimals : value).toFixed(
    decimals,
  );
}

/** @param {number} bytes */
function formatBytes(bytes) {
  const { scale } = report.options;
  let unit = Math.max(scale - 1, 0);
  while (scale === 0 && Math.abs(bytes) >= 1000 * 1024 ** unit) unit++;
  return `${fixed(bytes / 1024 ** unit, [0, 1, 1][unit] ?? 2)} ${BYTE_UNITS[unit]}`;
}

/** @param {number} count */
function formatCount(count) {
  return report.options.scale === 1 ? String(count) : count.toLocaleString("en-US");
}

/** @param {{isCount: boolean}} metric @param {number} value */
function formatAmount(metric, value) {
  return metric.isCount ? formatCount(value) : formatBytes(value);
}

/** @param {{isCount: boolean}} metric @param {number} value */
function formatChange(metric, value) {
  return (value > 0 ? "+" : "") + formatAmount(metric, value);
}

/**
 * In a diff it has a sign.
 * @param {{isCount: boolean}} metric
 * @param {number} value
 */
function formatFigure(metric, value) {
  return (report.isDiff ? formatChange : formatAmount)(metric, value);
}

/**
 * "" in a diff, whose parts can exceed their whole.
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  if (report.isDiff || part <= 0 || whole < part) return "";
  const percent = (100 * part) / whole;
  return percent < 1 ? "<1%" : `${part === whole ? 100 : Math.min(Math.round(percent), 99)}%`;
}

/** @param {number} count @param {string} noun */
function formatCounted(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} ms */
function formatDuration(ms) {
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds <= 0) return `${Math.max(Math.round(ms), 0)} ms`;
  if (minutes === 0) return `${(ms / 1000).toFixed(ms < 10000 ? 2 : 1)} s`;
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  if (hours < 48) return `${hours} h ${minutes % 60} min`;
  return `${Math.floor(hours / 24)} days ${hours % 24} h`;
}
