"""The suites that run allocation loops: their time, their instructions and their latency."""
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from .. import gbench, hotspot, process
from ..jobs import Cadence, Job, Sample, Settings, jobs_for
from ..machine import CORES
from ..process import Words
from ..results import DISCARDED
from ..trackers import LEVELS, PROFILERS, UNTRACKED, Missing


class Shape(NamedTuple):
    pairs: int
    most_threads: int  # in the default set
    cadence: Cadence


SHAPES = {
    "hot_site": Shape(1_000_000, 256, Cadence.EVERY_ROUND),
    "many_sites": Shape(250_000, 256, Cadence.EVERY_THIRD),
    "deep_stacks": Shape(200_000, 2, Cadence.EVERY_THIRD),
    "deep_fiber": Shape(200_000, 2, Cadence.EVERY_THIRD),
    "deep_changing": Shape(40_000, 2, Cadence.EVERY_THIRD),
    "cross_thread": Shape(500_000, 2, Cadence.EVERY_THIRD),
    "thread_churn": Shape(40_000, 2, Cadence.EVERY_THIRD),
    "realloc_growth": Shape(500_000, 2, Cadence.EVERY_THIRD),
    "ten_million_live": Shape(500_000, 1, Cadence.ONCE),
}
PRELOADED = ("malloc", "new")
# Each linked interface, and what a program without nmt would do in its place.
LINKED = {"ticket": "nothing", "nmt_malloc": "malloc", "pool": "malloc"}
CONTROL = "shared_atomic"


def pairs(settings: Settings) -> Iterator[Job]:
    for shape in SHAPES:
        for interface in (*PRELOADED, *LINKED):
            measure = partial(_time, settings, shape, interface)
            yield from jobs_for(f"{shape}/{interface}", _cadences(shape, interface), measure)
    measure = partial(_time, settings, "hot_site", CONTROL)
    yield Job(f"hot_site/{CONTROL}", UNTRACKED, Cadence.ONCE, measure)


def _cadences(shape: str, interface: str) -> dict[str, Cadence]:
    cadences = dict.fromkeys((UNTRACKED, "off", *LEVELS), Cadence.ON_REQUEST)
    # A profiler's loop is shorter, which for ten_million_live would also mean fewer blocks.
    if interface in PRELOADED and shape != "ten_million_live":
        cadences |= dict.fromkeys(("floor", "tcmalloc", "jemalloc", *PROFILERS), Cadence.ON_REQUEST)
    if interface == "malloc":
        cadences |= dict.fromkeys(("summary", "sampled", "detail"), SHAPES[shape].cadence)
    if shape == "hot_site":
        cadences |= {level: min(cadences[level], Cadence.EVERY_THIRD) for level in LEVELS}
    if shape == "hot_site" and interface in ("ticket", "nmt_malloc"):
        cadences["summary"] = Cadence.EVERY_ROUND
    if (shape, interface) == ("hot_site", "malloc"):
        cadences |= dict.fromkeys(("detail-4", *hotspot.TRACKERS), Cadence.EVERY_ROUND)
        cadences |= dict.fromkeys(("floor", "off", *PROFILERS), Cadence.EVERY_THIRD)
    return cadences


def _time(settings: Settings, shape: str, interface: str, tracker: str) -> list[Sample]:
    threads = settings.threads_up_to(SHAPES[shape].most_threads)
    work = gbench.work(settings, tracker, SHAPES[shape].pairs, threads)
    # Threads that took turns never contended. Those of a profiler take turns at its lock.
    must_overlap = shape == "hot_site" and tracker not in PROFILERS and not settings.smoke
    samples = []
    for row in _run_pairs(settings, shape, interface, tracker, work):
        busy_cores = row.cpu_ns * row.counters["per_second"] / 1e9
        if must_overlap and 1 < row.threads <= CORES and busy_cores < 0.75 * row.threads:
            samples += [Sample(DISCARDED, row.cpu_ns, row.threads)]
        else:
            samples += [Sample("cpu_ns", row.cpu_ns, row.threads)]
            samples += row.counter_samples(threads=row.threads)
    return samples


def _run_pairs(
    settings: Settings,
    shape: str,
    interface: str,
    tracker: str,
    work: Mapping[str, object],
    prefix: Words = (),
) -> list[gbench.Row]:
    in_jvm = tracker in hotspot.TRACKERS
    command = hotspot.command(settings, tracker) if in_jvm else [settings.built("pairs")]
    with process.tracking(settings, tracker, interface in LINKED) as variables:
        if tracker == UNTRACKED:
            interface = LINKED.get(interface, interface)
        return gbench.run(command, f"^{shape}/{interface}/", {**variables, **work}, prefix)


def instructions(settings: Settings) -> Iterator[Job]:
    by_default = {
        "hot_site/malloc": ("summary", "sampled", "detail"),
        "hot_site/ticket": ("summary",),
        "many_sites/malloc": ("detail",),
        "cross_thread/malloc": ("detail",),
    }
    for shape in ("hot_site", "many_sites", "deep_stacks", "cross_thread", "realloc_growth"):
        for interface in (*PRELOADED, *LINKED):
            case = f"{shape}/{interface}"
            cadences = dict.fromkeys((UNTRACKED, *LEVELS), Cadence.ON_REQUEST)
            cadences |= dict.fromkeys(by_default.get(case, ()), Cadence.ONCE)
            yield from jobs_for(case, cadences, partial(_count, settings, shape, interface))
    measure = partial(_count, settings, "hot_site", CONTROL)
    yield Job(f"hot_site/{CONTROL}", UNTRACKED, Cadence.ONCE, measure)


def _count(settings: Settings, shape: str, interface: str, tracker: str) -> list[Sample]:
    counter = settings.built("instruments/count")
    if not counter.exists():
        raise Missing("instruction counts: x86-64 only")
    count = 10 if settings.smoke else 250
    work = {"BENCH_OPERATIONS": count, "BENCH_THREADS": 2, "BENCH_WARM_UP": 200_000}
    with process.scratch() as folder:
        _run_pairs(settings, shape, interface, tracker, work, [counter, folder / "totals"])
        totals = process.read_figures(folder / "totals")
    return [Sample(name, total / count) for name, total in totals.items()]


def latency(settings: Settings) -> Iterator[Job]:
    def measure(tracker: str) -> list[Sample]:
        work = gbench.work(settings, UNTRACKED, 200_000, settings.threads_up_to(2))
        with process.tracking(settings, tracker) as variables:
            rows = gbench.run([settings.built("latency")], ".", {**variables, **work})
        return [sample for row in rows for sample in row.counter_samples(threads=row.threads)]

    cadences = dict.fromkeys((UNTRACKED, "summary", "sampled", "detail"), Cadence.EVERY_THIRD)
    cadences |= dict.fromkeys(("heaptrack", "jemalloc", "jemalloc-sampled"), Cadence.ONCE)
    return jobs_for("growing_heap", cadences, measure)
