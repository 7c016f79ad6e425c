"""What changed between two runs."""
from . import text
from .estimate import Estimate
from .results import Key, NotMeasured, Results
from .views import is_baseline

_LEAST_CHANGE = 0.05
# These follow from a figure that is compared.
_DERIVED = ("per_second", "items_per_second", "faults")


def report(old: Results, new: Results) -> str:
    """Compares what trackers add where there is a baseline, since machines drift between runs."""
    changes = []
    compared = 0
    for key in new.samples:
        if key in old.samples and not is_baseline(key) and key.metric not in _DERIVED:
            before, after = _costs(old, new, key)
            compared += 1
            change = (after.value - before.value) / (max(abs(before.value), abs(after.value)) or 1)
            if abs(change) >= _LEAST_CHANGE and not before.overlaps(after):
                changes.append((change, _row(key, before, after)))
    changes.sort(key=lambda entry: -entry[0])

    parts = [
        f"The runs differ in {name}: {old.about.get(name)}, then {new.about.get(name)}."
        for name in ("commit", "cpu", "cores", "build", "hotspot")
        if old.about.get(name) != new.about.get(name)
    ]
    if changes:
        header = ["suite", "case", "tracker", "metric", "threads", "old", "new", "change"]
        parts.append(text.table(header, [row for _, row in changes], 4))
    parts.append(
        f"{len(changes)} of {compared} figures changed by {_LEAST_CHANGE:.0%} or more, and by more"
        f" than their spread. {len(old.samples.keys() ^ new.samples.keys())} are in one run only."
    )
    return "\n\n".join(parts)


def _costs(old: Results, new: Results, key: Key) -> tuple[Estimate, Estimate]:
    try:
        return old.added(key), new.added(key)
    except NotMeasured:
        return old.value(key), new.value(key)


def _row(key: Key, before: Estimate, after: Estimate) -> list[str]:
    change = f"{after.value / before.value - 1:+.0%}" if before.value > 0 else ""
    labels = [key.suite, key.case, key.tracker, key.metric, str(key.threads or "")]
    return [*labels, text.with_spread(before), text.with_spread(after), change]
