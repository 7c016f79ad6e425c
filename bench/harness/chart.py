"""The SVG: throughput and overhead against threads, for one hot site through malloc and free."""
import contextlib
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

from .results import Key, NotMeasured, Results

WIDTH, HEIGHT = 920, 440
TOP, BOTTOM = 62, 330
PANEL_WIDTH = 370
INK, FAINT, GRID = "#1f2328", "#59636e", "#d8dee4"


class Line(NamedTuple):
    tracker: str
    label: str
    colour: str
    style: str = 'stroke-width="1.6"'


_TITLE = 'font-size="15" font-weight="600"'
_BOLD, _DASHED = 'stroke-width="3"', 'stroke-width="1.6" stroke-dasharray="5 4"'
# The colours are Okabe and Ito's, which most colour-blind readers can tell apart.
LINES = (
    Line("summary", "nmt, summary", "#56b4e9", _BOLD),
    Line("sampled", "nmt, sampled", "#0072b2", _DASHED),
    Line("detail", "nmt, whole stacks", "#0072b2", _BOLD),
    Line("hotspot-summary", "HotSpot, summary", "#e69f00"),
    Line("hotspot-detail", "HotSpot, 4 frames", "#d55e00"),
    Line("heaptrack", "heaptrack", "#cc79a7"),
    Line("gperftools", "gperftools", INK),
    Line("jemalloc-exact", "jemalloc, exact", "#009e73"),
    Line("jemalloc-sampled", "jemalloc, sampled", "#009e73", _DASHED),
    Line("untracked", "glibc, untracked", "#8c959f", _DASHED),
    Line("floor", "empty interposer", "#8c959f"),
)

Curves = dict[Line, dict[int, float]]


@dataclass
class Panel:
    """Both axes are logarithmic."""

    left: int
    title: str
    curves: Curves
    cores: int
    floor: float = 0  # a power of ten: smaller values are drawn on it

    def __post_init__(self) -> None:
        values = [max(at, self.floor) for curve in self.curves.values() for at in curve.values()]
        self.threads = sorted({count for curve in self.curves.values() for count in curve})
        self.lowest = math.floor(math.log10(min(values)))
        self.highest = math.floor(math.log10(max(values))) + 1

    def x(self, threads: float) -> float:
        span = math.log2(self.threads[-1] / self.threads[0]) or 1
        return self.left + 12 + (PANEL_WIDTH - 24) * math.log2(threads / self.threads[0]) / span

    def y(self, value: float) -> float:
        share = (math.log10(max(value, self.floor)) - self.lowest) / (self.highest - self.lowest)
        return BOTTOM - (BOTTOM - TOP) * share

    def elements(self) -> Iterator[str]:
        yield _text(self.left, TOP - 30, self.title, "start", INK, _TITLE)
        yield from self._oversubscribed()
        yield from self._axes()
        for line, curve in reversed(self.curves.items()):
            yield _polyline(line, [(self.x(at), self.y(curve[at])) for at in sorted(curve)])

    def _oversubscribed(self) -> Iterator[str]:
        if self.threads[0] <= self.cores < self.threads[-1]:
            start, end = self.x(self.cores * 1.2), self.left + PANEL_WIDTH
            yield (f'<rect x="{start:.1f}" y="{TOP}" width="{end - start:.1f}"'
                   f' height="{BOTTOM - TOP}" fill="#f3f5f7"/>')
            yield _text(end, TOP - 6, f"shaded: oversubscribed, on {self.cores} cores", "end")

    def _axes(self) -> Iterator[str]:
        for power in range(self.lowest, self.highest + 1):
            y = self.y(10**power)
            yield f'<path d="M{self.left} {y:.1f}h{PANEL_WIDTH}" stroke="{GRID}"/>'
            label = ("≤ " if 10**power == self.floor else "") + f"{10**power:,g}"
            yield _text(self.left - 6, y + 4, label, "end")
        for count in self.threads:
            yield _text(self.x(count), BOTTOM + 17, str(count), "middle")
        yield _text(self.left + PANEL_WIDTH / 2, BOTTOM + 35, "threads", "middle")


def _text(x: float, y: float, words: str, anchor: str, colour: str = FAINT, style: str = "") -> str:
    place = f'x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"'
    return f'<text {place} fill="{colour}" {style}>{escape(words)}</text>'


def _polyline(line: Line, points: list[tuple[float, float]]) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    shape = f'points="{path}" fill="none" stroke-linejoin="round"'
    return f'<polyline {shape} stroke="{line.colour}" {line.style}/>'


def _legend(lines: list[Line]) -> Iterator[str]:
    for place, line in enumerate(lines):
        x, y = 60 + place // 3 * 215, BOTTOM + 58 + place % 3 * 19
        yield _polyline(line, [(x, y), (x + 24, y)])
        yield _text(x + 30, y + 4, line.label, "start", INK)


def _curves(results: Results, metric: str, figure: Callable[[Key], float]) -> Curves:
    curves: Curves = {}
    for line in LINES:
        case = {"suite": "pairs", "case": "hot_site/malloc"}
        for key in results.keys(**case, tracker=line.tracker, metric=metric):
            with contextlib.suppress(NotMeasured):
                value = figure(key)
                curves.setdefault(line, {})[key.threads] = value
    return curves


def draw(results: Results) -> str:
    throughput = _curves(results, "per_second", lambda key: results.value(key).value / 1e6)
    overhead = _curves(results, "cpu_ns", lambda key: results.added(key).value)
    overhead = {line: curve for line, curve in overhead.items() if line.tracker != "untracked"}
    if not overhead:
        raise ValueError("the chart needs the case hot_site/malloc of the suite pairs")
    cores = int(results.about["cores"])
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" role="img"'
        ' font-family="system-ui, sans-serif" font-size="12">',
        "<title>Throughput and overhead of memory trackers, by number of threads</title>",
        f'<rect width="{WIDTH}" height="{HEIGHT}" rx="8" fill="white"/>',
        *Panel(60, "Million malloc and free pairs per second", throughput, cores).elements(),
        *Panel(520, "CPU nanoseconds added to each pair", overhead, cores, floor=1).elements(),
        *_legend(list(throughput)),
        "</svg>",
    ]
    return "\n".join(elements) + "\n"
