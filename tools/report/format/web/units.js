// Figures as the text report writes them, and elements that take names only as text.

function formatBytes(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  while (Math.abs(bytes) >= 1000 * 1024 ** unit) unit++;
  return `${(bytes / 1024 ** unit).toFixed([0, 1, 1][unit] ?? 2)} ${units[unit]}`;
}

// A key names its unit, as in live_bytes or live_blocks.
function formatFigure(key, value, signed = false) {
  const text = key.includes("bytes") ? formatBytes(value) : value.toLocaleString("en-US");
  return signed && value > 0 ? `+${text}` : text;
}

function formatShare(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

function formatDuration(ms) {
  if (ms < 120e3) return `${(ms / 1e3).toFixed(1)} s`;
  return ms < 7200e3 ? `${(ms / 60e3).toFixed(1)} min` : `${(ms / 3600e3).toFixed(1)} h`;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const byId = (id) => document.getElementById(id);
