"""What a suite asks for: jobs, each of which measures one case under one tracker."""
import enum
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Settings:
    build: Path
    threads: tuple[int, ...] | None  # if the user chose
    command: tuple[str, ...]  # the user's own, if any
    smoke: bool  # so little work that the figures mean nothing

    def built(self, name: str) -> Path:
        return self.build / "bench" / name

    def threads_up_to(self, most: int) -> tuple[int, ...]:
        return self.threads or tuple(1 << power for power in range(most.bit_length()))

    @property
    def nmt(self) -> Path:
        return self.build / "bin" / "nmt"


class Cadence(enum.IntEnum):
    """How often a job runs. Time goes to the figures that targets rest on."""

    EVERY_ROUND = 0
    EVERY_THIRD = 1
    ONCE = 2
    ON_REQUEST = 3

    def includes(self, round_number: int) -> bool:
        return (True, round_number % 3 == 0, round_number == 0, False)[self]


class Sample(NamedTuple):
    metric: str
    value: float
    threads: int = 0
    case: str | None = None  # if not the job's own


@dataclass(frozen=True)
class Job:
    case: str
    tracker: str
    cadence: Cadence
    measure: Callable[[str], list[Sample]]  # takes the tracker


def jobs_for(
    case: str, cadences: Mapping[str, Cadence], measure: Callable[[str], list[Sample]]
) -> Iterator[Job]:
    for tracker, cadence in cadences.items():
        yield Job(case, tracker, cadence, measure)


def samples_of(figures: Mapping[str, float]) -> list[Sample]:
    return [Sample(metric, value) for metric, value in figures.items()]
