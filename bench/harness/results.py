"""The raw samples of a run, and the result file. Every table and chart is derived from these."""
import json
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from .estimate import Estimate
from .trackers import baseline_of

FORMAT = "nmt-bench-1"
DISCARDED = "cpu_ns_without_overlap"  # a metric that is kept, and counted, but never used


class Key(NamedTuple):
    suite: str
    case: str
    tracker: str
    metric: str
    threads: int = 0  # 0 where the benchmark does not choose


class NotMeasured(LookupError):
    """The run has no sample for a figure."""


@dataclass
class Results:
    about: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    samples: dict[Key, dict[int, float]] = field(default_factory=dict)  # by round

    def record(self, key: Key, round_number: int, value: float) -> None:
        self.samples.setdefault(key, {})[round_number] = value

    def keys(self, **wanted: object) -> list[Key]:
        return [
            key
            for key in self.samples
            if all(getattr(key, name) == value for name, value in wanted.items())
        ]

    def value(self, key: Key) -> Estimate:
        if key not in self.samples:
            raise NotMeasured(key)
        return Estimate.of(self.samples[key].values())

    def added(self, key: Key) -> Estimate:
        return self._beside_baseline(key, operator.sub)

    def ratio(self, key: Key) -> Estimate:
        return self._beside_baseline(key, operator.truediv)

    def _beside_baseline(self, key: Key, combine: Callable[[float, float], float]) -> Estimate:
        """Pairs each sample with the baseline's of the same round, so that drift cancels."""
        tracked = self.samples.get(key, {})
        baseline = self.samples.get(key._replace(tracker=baseline_of(key.tracker)), {})
        rounds = tracked.keys() & baseline.keys()
        if not rounds:
            raise NotMeasured(key)
        return Estimate.of(combine(tracked[number], baseline[number]) for number in rounds)

    def save(self, path: Path) -> None:
        document = {
            "format": FORMAT,
            "about": self.about,
            "missing": self.missing,
            "failures": self.failures,
            "samples": [{**key._asdict(), "rounds": each} for key, each in self.samples.items()],
        }
        path.write_text(json.dumps(document) + "\n")

    @staticmethod
    def load(path: Path) -> "Results":
        try:
            document = json.loads(path.read_bytes())
            if document["format"] != FORMAT:
                raise ValueError(document["format"])
            results = Results(document["about"], document["missing"], document["failures"])
            for sample in document["samples"]:
                for number, value in sample.pop("rounds").items():
                    results.record(Key(**sample), int(number), float(value))
            return results
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a result file of this harness") from error
