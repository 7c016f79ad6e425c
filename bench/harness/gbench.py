"""Runs a google-benchmark program and reads its results."""
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from . import process
from .jobs import Sample, Settings
from .process import Failure, Words
from .trackers import TRACKERS, Missing

_NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}
_NOT_COUNTERS = re.compile(r"(.*_index|repetitions|threads|iterations|real_time|cpu_time)$")
_RUN_OPTIONS = re.compile(r"/(iterations:\d+|threads:\d+|process_time|real_time|manual_time)")


@dataclass(frozen=True)
class Row:
    name: str
    threads: int
    real_ns: float
    cpu_ns: float
    counters: dict[str, float]

    def counter_samples(self, case: str | None = None, threads: int = 0) -> list[Sample]:
        return [Sample(name, value, threads, case) for name, value in self.counters.items()]


def work(settings: Settings, tracker: str, count: int, threads: Iterable[int]) -> dict[str, object]:
    """The variables that support/window.h reads."""
    return {
        "BENCH_OPERATIONS": 1000 if settings.smoke else count // TRACKERS[tracker].slowness,
        "BENCH_THREADS": " ".join(map(str, threads)),
    }


def run(
    command: Words, pattern: str, variables: Mapping[str, object], prefix: Words = ()
) -> list[Row]:
    process.require(command[0])
    with process.scratch() as folder:
        path = folder / "rows.json"
        options = [f"--benchmark_filter={pattern}", f"--benchmark_out={path}"]
        process.run([*prefix, "env", *process.assignments(variables), *command, *options])
        if not path.exists() or not path.stat().st_size:
            raise Failure(f"no benchmark matches {pattern}")
        return [_row(entry) for entry in json.loads(path.read_text())["benchmarks"]]


def _row(entry: dict[str, Any]) -> Row:
    if entry.get("error_occurred"):
        message = entry["error_message"]
        if message.endswith(" not found"):
            raise Missing(message)
        raise Failure(f"{entry['name']}: {message}")
    scale = _NANOSECONDS[entry["time_unit"]]
    counters = {
        name: value
        for name, value in entry.items()
        if isinstance(value, (int, float)) and not _NOT_COUNTERS.match(name)
    }
    return Row(
        _RUN_OPTIONS.sub("", entry["name"]),
        entry["threads"],
        entry["real_time"] * scale,
        entry["cpu_time"] * scale,
        counters,
    )
