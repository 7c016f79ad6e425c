"""Start-up, fork and threads; regions beside HotSpot's; and every other benchmark program."""
from collections.abc import Iterator
from functools import partial

from .. import gbench, hotspot, process
from ..jobs import SOURCE, Cadence, Job, Sample, Settings, jobs_for, samples_of
from ..trackers import UNTRACKED


def process_costs(settings: Settings) -> Iterator[Job]:
    cadences = dict.fromkeys((UNTRACKED, "floor", "summary", "detail"), Cadence.EVERY_ROUND)
    cadences["heaptrack"] = Cadence.ONCE
    yield from jobs_for("start-up", cadences, partial(_start_up, settings))
    cadences = dict.fromkeys((UNTRACKED, "summary", "detail"), Cadence.EVERY_THIRD)
    for case in ("fork_exit", "fork_exec", "thread_memory"):
        for size in ("1", "4096") if case == "thread_memory" else ("100", "100000"):
            name = f"{case}/{size}"
            yield from jobs_for(name, cadences, partial(_process_case, settings, name))


def _start_up(settings: Settings, tracker: str) -> list[Sample]:
    with process.scratch() as folder, process.tracking(settings, tracker) as variables:
        launcher = process.Launcher(settings, folder, runs=2 if settings.smoke else 50)
        process.run([*launcher.prefix, *process.assignments(variables), "/bin/true"])
        return samples_of(launcher.cost())


def _process_case(settings: Settings, case: str, tracker: str) -> list[Sample]:
    with process.tracking(settings, tracker) as variables:
        [row] = gbench.run([settings.built("process")], f"^{case}/", variables)
    return row.counter_samples() or [Sample("wall_ms", row.real_ns / 1e6)]


def regions(settings: Settings) -> Iterator[Job]:
    yield from plain("regions", settings)
    for count, changes in ((1000, 10_000), (100_000, 1000)):
        measure = partial(_hotspot_regions, settings, count, 10 if settings.smoke else changes)
        cadences = dict.fromkeys(("hotspot-off", "hotspot-summary"), Cadence.EVERY_THIRD)
        yield from jobs_for(f"change/hotspot/{count}", cadences, measure)


def _hotspot_regions(settings: Settings, count: int, changes: int, tracker: str) -> list[Sample]:
    command = hotspot.command(settings, tracker)
    [row] = gbench.run(command, f"^change/{count}/", {"BENCH_OPERATIONS": changes})
    return [Sample("ns", row.real_ns)]


def benchmark_programs() -> list[str]:
    return sorted(path.stem for path in SOURCE.glob("*.cc") if "_" not in path.stem)


def plain(name: str, settings: Settings, level: str = "summary") -> Iterator[Job]:
    """A program that links nmt and makes its own comparisons."""

    def measure(tracker: str) -> list[Sample]:
        seconds = 0.001 if settings.smoke else 0.03
        command = [str(settings.built(name)), f"--benchmark_min_time={seconds}"]
        samples = []
        for row in gbench.run(command, ".", {"NMT_LEVEL": tracker}):
            threads = row.threads if row.threads > 1 else 0
            samples += [Sample("ns", row.real_ns, threads, row.name)]
            samples += row.counter_samples(row.name, threads)
        return samples

    yield Job(name, level, Cadence.EVERY_THIRD, measure)
