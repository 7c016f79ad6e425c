"""Runs jobs in interleaved rounds, so that a slow spell of the machine hits all trackers alike."""
import random
import re
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from .jobs import Cadence, Job
from .process import Failure
from .results import Key, Results
from .trackers import Missing, baseline_of


@dataclass(frozen=True)
class Selection:
    cases: re.Pattern[str] | None
    trackers: tuple[str, ...] | None
    full: bool

    def cadence_of(self, job: Job) -> Cadence:
        """What the user asks for by name runs in every round."""
        if self.cases and not self.cases.search(job.case):
            return Cadence.ON_REQUEST
        if self.trackers and job.tracker not in self.trackers:
            return Cadence.ON_REQUEST
        if self.cases and self.trackers:
            return Cadence.EVERY_ROUND
        if self.full or self.cases:
            return Cadence(max(job.cadence - 1, Cadence.EVERY_ROUND))
        if self.trackers and job.cadence != Cadence.ON_REQUEST:
            return Cadence.EVERY_ROUND
        return job.cadence


@dataclass(frozen=True)
class Group:
    """The jobs of one case, which run back to back."""

    suite: str
    jobs: list[Job]


def plan(suite: str, jobs: Iterable[Job], selection: Selection) -> Iterator[Group]:
    """A baseline runs whenever a tracker that is measured against it does."""
    cases: dict[str, list[Job]] = {}
    for job in jobs:
        cases.setdefault(job.case, []).append(replace(job, cadence=selection.cadence_of(job)))
    for members in cases.values():
        wanted = {job.tracker: job.cadence for job in members}
        for job in members:
            baseline = baseline_of(job.tracker)
            if baseline in wanted:
                wanted[baseline] = min(wanted[baseline], job.cadence)
        chosen = [job for job in members if wanted[job.tracker] != Cadence.ON_REQUEST]
        if chosen:
            yield Group(suite, [replace(job, cadence=wanted[job.tracker]) for job in chosen])


def run(groups: list[Group], rounds: int, results: Results) -> None:
    shuffler = random.Random(1)
    start = time.monotonic()
    for number in range(rounds):
        for group in groups:
            # The first round keeps the order, which is that of the tables, with baselines first.
            jobs = shuffler.sample(group.jobs, len(group.jobs)) if number else list(group.jobs)
            for job in jobs:
                if job.cadence.includes(number):
                    _show(f"round {number + 1}/{rounds}: {group.suite} {job.case} {job.tracker}")
                    if not _measure(group.suite, job, number, results):
                        group.jobs.remove(job)
        _show("")
        elapsed = time.monotonic() - start
        print(f"round {number + 1}/{rounds} done after {elapsed:.0f} s", file=sys.stderr)


def _measure(suite: str, job: Job, round_number: int, results: Results) -> bool:
    try:
        for sample in job.measure(job.tracker):
            key = Key(suite, sample.case or job.case, job.tracker, sample.metric, sample.threads)
            results.record(key, round_number, sample.value)
        return True
    except Missing as missing:
        if str(missing) not in results.missing:
            results.missing.append(str(missing))
    except Failure as failure:
        results.failures.append(f"{suite} {job.case} under {job.tracker}: {failure}")
    return False


def _show(progress: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{progress}", end="", file=sys.stderr, flush=True)
