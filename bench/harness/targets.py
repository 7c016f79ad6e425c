"""The project's targets, each with the way that its figure is derived from a run."""
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from . import text
from .estimate import Estimate, geometric_mean
from .results import Key, NotMeasured, Results
from .suites.programs import END_TO_END
from .text import number
from .trackers import LEVELS

# The least that a loop can show, in ns, and a program, as a share of its time: see Estimate.over().
_LOOP_RESOLUTION = 0.25
_PROGRAM_RESOLUTION = 0.01
_MANY_SITES = 50_000  # with fewer, fixed costs hide what each takes


class Finding(NamedTuple):
    figure: Estimate
    basis: str = ""


@dataclass(frozen=True)
class Target:
    measure: str
    at_least: bool
    limit: float
    unit: str
    find: Callable[[Results], Finding]

    def verdict(self, figure: Estimate) -> str:
        met = figure.value >= self.limit if self.at_least else figure.value <= self.limit
        close = figure.low < self.limit < figure.high
        return ("met" if met else "MISSED") + (", within noise" if close else "")


def _extreme(pick: Callable[..., Finding], findings: Iterable[Finding]) -> Finding:
    found = list(findings)
    if not found:
        raise NotMeasured
    return pick(found, key=lambda finding: finding.figure.value)


def _less(ours: Estimate, theirs: Estimate) -> Finding:
    basis = f"{number(ours.value)} ns against {number(theirs.value)}"
    return Finding(theirs.over(ours, _LOOP_RESOLUTION), basis)


def _pair(interface: str, tracker: str, threads: int) -> Key:
    return Key("pairs", f"hot_site/{interface}", tracker, "cpu_ns", threads)


def _beside_hotspot(interface: str, tracker: str, threads: int, results: Results) -> Finding:
    peer = "hotspot-summary" if tracker == "summary" else "hotspot-detail"
    ours = results.added(_pair(interface, tracker, threads))
    return _less(ours, results.added(_pair("malloc", peer, threads)))


def _scaling(tracker: str, results: Results) -> Finding:
    def growth(key: Key) -> Finding:
        cost, alone = results.added(key), results.added(key._replace(threads=1))
        basis = f"{key.case}: {number(alone.value)} ns, {number(cost.value)} at {key.threads}"
        return Finding(cost.over(alone, _LOOP_RESOLUTION), basis)

    keys = (
        key
        for key in results.keys(suite="pairs", tracker=tracker, metric="cpu_ns")
        if key.case.startswith(("hot_site", "many_sites")) and key.threads > 1
    )
    return _extreme(max, _each(growth, keys))


def _each(find: Callable[[Key], Finding], keys: Iterable[Key]) -> Iterable[Finding]:
    for key in keys:
        try:
            yield find(key)
        except NotMeasured:
            continue


def _region_change(count: int, results: Results) -> Finding:
    ours = results.value(Key("regions", f"change/nmt/{count}", "summary", "ns"))
    theirs = results.added(Key("regions", f"change/hotspot/{count}", "hotspot-summary", "ns"))
    return _less(ours, theirs)


def _beside_heaptrack(suite: str, metric: str, results: Results) -> list[Finding]:
    def less(key: Key) -> Finding:
        ours, theirs = (
            results.ratio(key._replace(tracker=tracker)).map(lambda ratio: ratio - 1)
            for tracker in ("detail", "heaptrack")
        )
        return Finding(theirs.over(ours, _PROGRAM_RESOLUTION), key.case.removesuffix(END_TO_END))

    return list(_each(less, results.keys(suite=suite, tracker="detail", metric=metric)))


def _mean(findings: list[Finding]) -> Finding:
    if not findings:
        raise NotMeasured
    figures = [finding.figure for finding in findings]
    least, most = min(each.value for each in figures), max(each.value for each in figures)
    basis = f"{number(least)} to {number(most)}, n = {len(figures)}"
    return Finding(geometric_mean(figures), basis)


def _cpu_at(level: str, suite: str, results: Results) -> Finding:
    keys = results.keys(suite=suite, tracker=level, metric="cpu_ms")
    return _mean(list(_each(lambda key: Finding(results.ratio(key)), keys)))


def _memory(suite: str, results: Results) -> Finding:
    def share_of_allowance(key: Key) -> Finding:
        stacks = results.value(key._replace(case=key.case + END_TO_END, metric="stacks")).value
        untracked_mib = results.value(key._replace(tracker="untracked")).value
        allowed_mib = 0.15 * untracked_mib + 4 + 256 * stacks / 2**20
        cost = results.added(key)
        basis = f"{key.case}: {number(cost.value)} MiB of {number(allowed_mib)}"
        return Finding(cost.map(lambda mib: 100 * mib / allowed_mib), basis)

    keys = results.keys(suite=suite, tracker="detail", metric="peak_mib")
    return _extreme(max, _each(share_of_allowance, keys))


def _memory_per_site(results: Results) -> Finding:
    def each_site(key: Key) -> Finding:
        sites = results.value(key._replace(case=key.case + END_TO_END, metric="sites")).value
        if sites < _MANY_SITES:
            raise NotMeasured
        at_summary = results.value(key._replace(tracker="summary")).value
        figure = results.value(key).map(lambda mib: (mib - at_summary) * 2**20 / sites)
        return Finding(figure, f"{key.case}: {number(sites)} stacks")

    return _extreme(max, _each(each_site, results.keys(tracker="detail", metric="peak_mib")))


def _on_a_fiber(results: Results) -> Finding:
    fiber, thread = (
        results.added(Key("pairs", f"{shape}/malloc", "detail", "cpu_ns", 1))
        for shape in ("deep_fiber", "deep_stacks")
    )
    basis = f"{number(fiber.value)} ns against {number(thread.value)}"
    return Finding(fiber.over(thread, _LOOP_RESOLUTION), basis)


def _instructions(measure: str, limit: int, case: str, tracker: str = "summary") -> Target:
    key = Key("callgrind", case, tracker, "instructions")
    return Target(f"Instructions: {measure}", False, limit, "", lambda run: Finding(run.added(key)))


def _tree(measure: str, limit: int, case: str, job: str = "tree") -> Target:
    key = Key("outside", f"{job}/{case}", "detail", "wall_ms")
    return Target(measure, False, limit, " ms", lambda run: Finding(run.value(key)))


def _scan(measure: str, limit: float, metric: str) -> Target:
    def share(key: Key, results: Results) -> Finding:
        ours, theirs = results.value(key), results.value(key._replace(metric="lsan_ms"))
        basis = f"{key.case}: {number(ours.value)} ms against {number(theirs.value)}"
        return Finding(ours.over(theirs, _PROGRAM_RESOLUTION), basis)

    return Target(measure, False, limit, "x", lambda run: _extreme(
        max, _each(lambda key: share(key, run), run.keys(suite="leaks", metric=metric))))


def _scan_growth(results: Results) -> Finding:
    def per_block(key: Key) -> Finding:
        small = results.value(key._replace(case=key.case.removesuffix("/10x")))
        large = results.value(key)
        basis = f"{key.case}: {number(large.value)} ms against {number(small.value)}"
        return Finding(large.map(lambda ms: ms / 10).over(small, _PROGRAM_RESOLUTION), basis)

    keys = results.keys(suite="leaks", metric="wall_ms")
    return _extreme(max, _each(per_block, (key for key in keys if key.case.endswith("/10x"))))


def _most_added(suite: str, cases: str, metric: str, results: Results) -> Finding:
    keys = (
        key
        for key in results.keys(suite=suite, metric=metric)
        if re.match(cases, key.case) and key.tracker in LEVELS
    )
    return _extreme(
        max, _each(lambda key: Finding(results.added(key), f"{key.case}, {key.tracker}"), keys)
    )


def _times_less(measure: str, limit: float, find: Callable[[Results], Finding]) -> Target:
    return Target(measure, True, limit, "x less", find)


def _program_targets(suite: str, name: str) -> list[Target]:
    cpu = partial(_beside_heaptrack, suite, "cpu_ms")
    wall = partial(_beside_heaptrack, suite, "total_ms")
    return [
        _times_less(f"{name}: CPU added, mean, vs heaptrack", 9, lambda run: _mean(cpu(run))),
        _times_less(f"{name}: the same, worst", 4.5, lambda run: _extreme(min, cpu(run))),
        Target(f"{name}: CPU at summary, mean", False, 1.05, "x",
               partial(_cpu_at, "summary", suite)),
        Target(f"{name}: CPU at sampled, mean", False, 1.06, "x",
               partial(_cpu_at, "sampled", suite)),
        Target(f"{name}: RSS added, worst", False, 100, "% of limit", partial(_memory, suite)),
        _times_less(f"{name}: run and report, mean, vs heaptrack", 3, lambda run: _mean(wall(run))),
    ]


TARGETS = [
    _instructions("malloc and free, summary", 100, "malloc"),
    _instructions("the same, sampled", 105, "malloc", "sampled"),
    _instructions("the same, detail, hot stack", 260, "malloc", "detail"),
    _instructions("nmt_malloc in a category", 120, "nmt_malloc"),
    _instructions("the same, four deep", 130, "four_deep"),
    _instructions("with a budget elsewhere", 120, "budget_elsewhere"),
    _instructions("four deep, under three budgets", 160, "three_budgets"),
    _instructions("alternating, four deep", 200, "alternating"),
    _times_less("nmt_malloc and nmt_free, summary, vs HotSpot", 2,
                partial(_beside_hotspot, "nmt_malloc", "summary", 1)),
    _times_less("Charge and discharge, summary, vs HotSpot", 3,
                partial(_beside_hotspot, "ticket", "summary", 1)),
    _times_less("malloc and free, summary, vs HotSpot", 2,
                partial(_beside_hotspot, "malloc", "summary", 1)),
    _times_less("The same, 2 threads in one category", 20,
                partial(_beside_hotspot, "malloc", "summary", 2)),
    _times_less("malloc and free, 4 frames, vs HotSpot's detail", 4,
                partial(_beside_hotspot, "malloc", "detail-4", 1)),
    Target("A pair on a fiber vs a thread's stack, detail", False, 2, "x", _on_a_fiber),
    Target("2 to 256 threads vs 1, summary, worst", False, 1.25, "x", partial(_scaling, "summary")),
    Target("2 to 256 threads vs 1, detail, worst", False, 1.25, "x", partial(_scaling, "detail")),
    Target("Locked instructions per pair, worst", False, 0.01, "",
           partial(_most_added, "instructions", "", "locked")),
    # A block that changes threads takes its entry in the block table along: see the suite's table.
    Target("Shared-line writes per pair, own blocks, worst", False, 0.01, "",
           partial(_most_added, "instructions", "(?!cross_thread)", "shared_writes")),
    Target("Open and close of a short-lived category", False, 300, " ns",
           lambda run: Finding(run.value(Key("api", "open_and_close", "summary", "ns")))),
    _times_less("Region change among 1,000, vs HotSpot", 4, partial(_region_change, 1000)),
    _times_less("Region change among 100,000, vs HotSpot", 200, partial(_region_change, 100_000)),
    Target("Memory touched per thread, worst", False, 64, " KiB",
           partial(_most_added, "process", "thread_memory", "kib_per_thread")),
    Target("Memory for each distinct stack, worst", False, 128, " B", _memory_per_site),
    Target("Start-up added to /bin/true, worst", False, 1, " ms",
           partial(_most_added, "process", "start-up", "wall_ms")),
    *_program_targets("programs", "Workloads"),
]
_IF_RUN = [
    _tree("A tree of 100 workers that share out 100,000 stacks", 1000, "spread/100"),
    _tree("The same, 1,000 workers", 10_000, "spread/1000"),
    _tree("100 workers that have inherited them all", 1000, "inherited/100"),
    _tree("100 workers that each allocate from them all", 1000, "same/100"),
    _tree("The slowest scrape during a report on 100 workers", 50, "spread/100", "scrape/slowest"),
    _tree("The same, on 1,000 workers", 50, "spread/1000", "scrape/slowest"),
    _scan("A scan for leaks vs LeakSanitizer's check, worst", 0.5, "wall_ms"),
    _scan("Its stop vs that check, worst", 0.1, "stopped_ms"),
    Target("Its time per block on ten times the heap, worst", False, 1.25, "x", _scan_growth),
    *_program_targets("held-out", "Held out"),
    *_program_targets("hard-cases", "Hard cases"),
    *_program_targets("command", "Command"),
]


def table(results: Results, name_gaps: bool) -> str:
    """The targets. With name_gaps, those that the run did not measure are listed as such."""
    rows = []
    for target in (*TARGETS, *_IF_RUN):
        goal = f"{'≥' if target.at_least else '≤'} {target.limit:g}{target.unit}"
        try:
            figure, basis = target.find(results)
        except NotMeasured:
            if name_gaps and target in TARGETS:
                rows.append([target.measure, goal, "", "not measured", ""])
            continue
        rows.append([target.measure, goal, text.with_spread(figure), target.verdict(figure), basis])
    return text.table(["Measure", "Target", "Measured", "Verdict", "From"], rows, 5) if rows else ""
