"""The instructions of each fast path, which callgrind counts the same on a noisy machine."""
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from .. import process
from ..jobs import Cadence, Job, Sample, Settings, jobs_for
from ..process import Failure
from ..trackers import UNTRACKED

_OPERATIONS = 200_000
_LEVELS = ("summary", "sampled", "detail")


class Case(NamedTuple):
    without_nmt: str  # the loop of instruments/fast_paths.c that an untracked program would run
    levels: tuple[str, ...] = ("summary",)


CASES = {
    "malloc": Case("malloc", _LEVELS),
    "busy_site": Case("busy_site", ("detail",)),
    "realloc": Case("realloc", _LEVELS),
    "nmt_malloc": Case("malloc", _LEVELS),
    "four_deep": Case("malloc"),
    "budget_elsewhere": Case("malloc"),
    "three_budgets": Case("malloc"),
    "alternating": Case("malloc"),
    "query": Case("malloc", ("summary", "detail")),
    "ticket": Case("nothing", _LEVELS),
    "pool": Case("malloc"),
    "pool_in_slab": Case("nothing"),
    "category_stats": Case("nothing"),
}


def jobs(settings: Settings) -> Iterator[Job]:
    for name, case in CASES.items():
        cadences = dict.fromkeys((UNTRACKED, *_LEVELS), Cadence.ON_REQUEST)
        cadences |= dict.fromkeys(case.levels, Cadence.ONCE)
        yield from jobs_for(name, cadences, partial(_count, settings, name))


def _count(settings: Settings, name: str, tracker: str) -> list[Sample]:
    loop = CASES[name].without_nmt if tracker == UNTRACKED else name
    linked = name != CASES[name].without_nmt
    with process.scratch() as folder, process.tracking(settings, tracker, linked) as variables:
        profile = folder / "profile"
        process.run([
            process.require("valgrind"), "--tool=callgrind", "--trace-children=yes",
            "--zero-before=warmed_up", f"--callgrind-out-file={profile}",
            "env", *process.assignments(variables),
            settings.built("instruments/fast-paths"), loop, str(_OPERATIONS),
        ])
        total = re.search(r"^totals: (\d+)", profile.read_text(), re.MULTILINE)
    if total is None:
        raise Failure("callgrind wrote no total")
    return [Sample("instructions", round(int(total[1]) / _OPERATIONS))]
