"""Statistics that a noisy machine cannot easily fool: medians, with their quartiles."""
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A median over rounds, and the range in which the middle half of them lay."""

    value: float
    low: float
    high: float

    @staticmethod
    def of(samples: Iterable[float]) -> "Estimate":
        values = list(samples)
        if len(values) == 1:
            return Estimate.exactly(values[0])
        low, median, high = statistics.quantiles(values, n=4, method="inclusive")
        return Estimate(median, low, high)

    @staticmethod
    def exactly(value: float) -> "Estimate":
        return Estimate(value, value, value)

    def map(self, rising: Callable[[float], float]) -> "Estimate":
        return Estimate(rising(self.value), rising(self.low), rising(self.high))

    def at_least(self, floor: float) -> "Estimate":
        return self.map(lambda value: max(value, floor))

    def over(self, divisor: "Estimate", resolution: float) -> "Estimate":
        """The ratio, with the widest range that both allow.

        A cost that is lost in the noise can come out as zero or less. It counts as resolution,
        the least that the measurement could show, so that no ratio is won by luck.
        """
        top, bottom = self.at_least(resolution), divisor.at_least(resolution)
        return Estimate(top.value / bottom.value, top.low / bottom.high, top.high / bottom.low)

    def overlaps(self, other: "Estimate") -> bool:
        return self.low <= other.high and other.low <= self.high


def geometric_mean(estimates: Sequence[Estimate]) -> Estimate:
    columns = zip(*((each.value, each.low, each.high) for each in estimates))
    return Estimate(*(statistics.geometric_mean(column) for column in columns))
