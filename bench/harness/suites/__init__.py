"""The suites: each is a function from the settings to its jobs."""
import functools
from collections.abc import Callable, Iterable

from ..jobs import Job, Settings
from . import callgrind, leaks, loops, others, outside, page, programs, redis

Suite = Callable[[Settings], Iterable[Job]]

NOT_BY_DEFAULT = ("held-out", "hard-cases", "outside", "leaks", "page", "command")


def every_suite() -> dict[str, Suite]:
    suites: dict[str, Suite] = {
        "pairs": loops.pairs,
        "callgrind": callgrind.jobs,
        "instructions": loops.instructions,
        "latency": loops.latency,
        "programs": programs.workloads,
        "held-out": programs.held_out,
        "hard-cases": programs.hard_cases,
        "command": programs.users_command,
        "redis": redis.jobs,
        "outside": outside.jobs,
        "leaks": leaks.jobs,
        "page": page.jobs,
        "process": others.process_costs,
        "regions": others.regions,
        "snapshots": functools.partial(others.plain, "snapshots", level="detail"),
    }
    for name in others.benchmark_programs():
        suites.setdefault(name, functools.partial(others.plain, name))
    return suites
