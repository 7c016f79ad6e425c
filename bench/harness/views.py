"""The tables of each suite: pivots of the samples."""
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from . import text
from .results import Key, NotMeasured, Results
from .suites.loops import CONTROL
from .trackers import NMT, TRACKERS, UNTRACKED, baseline_of

Cell = Callable[[Results, Key], str]


def value(results: Results, key: Key) -> str:
    return text.with_spread(results.value(key))


def millions(results: Results, key: Key) -> str:
    return text.number(results.value(key).value / 1e6)


def added(results: Results, key: Key) -> str:
    if is_baseline(key):
        return value(results, key)
    difference = results.added(key)
    return ("+" if difference.value >= 0 else "") + text.with_spread(difference)


def ratio(results: Results, key: Key) -> str:
    return value(results, key) if is_baseline(key) else text.with_spread(results.ratio(key), "x")


def is_baseline(key: Key) -> bool:
    return baseline_of(key.tracker) == key.tracker


@dataclass(frozen=True)
class View:
    title: str
    metrics: tuple[str, ...]  # all, if empty
    cell: Cell
    rows: tuple[str, ...] = ("case",)
    column: str = "tracker"
    shows: Callable[[Key], bool] = lambda key: True
    headline: bool = False  # it goes into the docs


def _ours(key: Key) -> bool:
    return key.tracker in (UNTRACKED, *NMT)


def _hot(key: Key) -> bool:
    return key.case == "hot_site/malloc"


def _hot_alone(key: Key) -> bool:
    return key.case.startswith("hot_site/") and key.threads == 1 and CONTROL not in key.case


def _other_shape(key: Key) -> bool:
    return not _hot(key)


_BY_TRACKER = ("tracker",)
_PROGRAM_VIEWS = (
    View("CPU time, ms and against the baseline", ("cpu_ms",), ratio, _BY_TRACKER, "case",
         headline=True),
    View("Peak RSS, MiB and added", ("peak_mib",), added, _BY_TRACKER, "case"),
    View("Page faults, and added", ("faults",), added, _BY_TRACKER, "case", _ours),
    View("From the command to a report, ms and added", ("total_ms",), added),
    View("What nmt recorded", ("allocations", "stacks", "sites"), value, column="metric"),
)
_PLAIN = View("Time per operation", (), value, ("case", "tracker", "threads"), "metric")
VIEWS = {
    "pairs": (
        View("One hot site on one thread, CPU ns per pair and added",
             ("cpu_ns",), added, _BY_TRACKER, "case", _hot_alone, headline=True),
        View("One hot site, CPU ns per pair and added, by threads",
             ("cpu_ns",), added, _BY_TRACKER, "threads", _hot),
        View("One hot site, million pairs per second in all, by threads",
             ("per_second",), millions, _BY_TRACKER, "threads", _hot),
        View("Other shapes and interfaces, CPU ns per pair and added",
             ("cpu_ns",), added, ("case", "threads"), shows=_other_shape),
    ),
    "callgrind": (View("Instructions per operation, and added", (), added),),
    "instructions": (
        View("Per pair with two threads, and added", (), added, ("case", "tracker"), "metric"),
    ),
    "latency": (View("Percentiles of one call, ns", (), value, ("threads", "tracker"), "metric"),),
    "programs": _PROGRAM_VIEWS,
    "held-out": _PROGRAM_VIEWS,
    "hard-cases": _PROGRAM_VIEWS,
    "command": _PROGRAM_VIEWS,
    "redis": (
        View("The server's figures, and against untracked",
             ("per_second", "cpu_ms", "peak_mib"), ratio, _BY_TRACKER, "metric", headline=True),
    ),
    "outside": (View("The nmt command on a live process", (), value, column="metric"),),
    "leaks": (
        View("A scan of 8 million blocks, its stop, and LeakSanitizer's check, ms", (), value,
             column="metric", headline=True),
    ),
    "page": (
        View("The HTML report of a million stacks", (), value, column="metric", headline=True),
    ),
    "process": (
        View("Wall time, ms and added (the number counts known stacks)", ("wall_ms",), added),
        View("KiB touched per thread, and added", ("kib_per_thread",), added),
    ),
}


def suites_in(results: Results) -> list[str]:
    return list(dict.fromkeys(key.suite for key in results.samples))


def tables(results: Results, suite: str, wanted: Callable[[View], bool]) -> Iterator[str]:
    for view in filter(wanted, VIEWS.get(suite, (_PLAIN,))):
        keys = [
            key
            for key in results.keys(suite=suite)
            if view.shows(key) and (not view.metrics or key.metric in view.metrics)
        ]
        if keys:
            yield f"{view.title}:\n\n{_pivot(results, view, keys)}"


def _pivot(results: Results, view: View, keys: list[Key]) -> str:
    cases = {case: place for place, case in enumerate(dict.fromkeys(key.case for key in keys))}
    trackers = {name: place for place, name in enumerate(TRACKERS)}

    def order(key: Key, fields: tuple[str, ...]) -> list[int]:
        places = {"case": cases[key.case], "tracker": trackers[key.tracker], "threads": key.threads}
        return [places.get(name, 0) for name in fields]

    # A further label that is the same in every row says nothing.
    labels = [view.rows[0]]
    labels += [name for name in view.rows[1:] if len({getattr(key, name) for key in keys}) > 1]
    by_column = sorted(keys, key=lambda key: order(key, (view.column,)))
    columns = list(dict.fromkeys(_label(results, key, view.column) for key in by_column))
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for key in sorted(keys, key=lambda key: order(key, view.rows)):
        row = rows.setdefault(tuple(_label(results, key, name) for name in labels), {})
        with contextlib.suppress(NotMeasured):
            row[_label(results, key, view.column)] = view.cell(results, key)
    body = [[*names, *(row.get(column, "") for column in columns)] for names, row in rows.items()]
    return text.table([*labels, *columns], body, len(labels))


def _label(results: Results, key: Key, name: str) -> str:
    if name != "threads":
        return str(getattr(key, name))
    oversubscribed = key.threads > int(results.about["cores"])
    return f"{key.threads or ''}{'*' if oversubscribed else ''}"
