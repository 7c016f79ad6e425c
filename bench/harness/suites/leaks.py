"""`nmt leaks` beside LeakSanitizer's check, on one heap of small blocks in several shapes."""
import re
import subprocess
import time
from collections.abc import Iterator
from functools import partial

from .. import process
from ..jobs import Cadence, Job, Sample, Settings
from ..process import Failure

SHAPES = ("array", "list", "tree", "shuffled")
BLOCKS = 8_000_000
_LOST_ONE_IN = 1000


def jobs(settings: Settings) -> Iterator[Job]:
    for shape in SHAPES:
        yield Job(shape, "detail", Cadence.EVERY_ROUND, partial(_both, settings, shape))
    for shape in "list", "tree":  # each takes 6 GiB
        yield Job(f"{shape}/10x", "detail", Cadence.ONCE, partial(_scan, settings, shape, 10))


def _count(settings: Settings) -> int:
    return 10_000 if settings.smoke else BLOCKS


def _scan(settings: Settings, shape: str, factor: int, tracker: str) -> list[Sample]:
    """From the start of the command to its end, with the report."""
    count = factor * _count(settings)
    holder = [str(settings.built("instruments/hold-blocks")), shape, str(count)]
    with (
        process.tracking(settings, tracker) as variables,
        process.started(["env", *process.assignments(variables), *holder]) as running,
    ):
        if running.stdout is None or not running.stdout.readline():
            raise Failure("the program did not start")
        start = time.monotonic()
        done = subprocess.run([settings.nmt, "leaks", str(running.pid)], capture_output=True,
                              text=True, timeout=process.TIME_LIMIT_SECONDS)
        wall_ms = (time.monotonic() - start) * 1000
    process.run([settings.nmt, "clean", str(running.pid)])
    stop = re.search(r"for ([\d.]+) ms", done.stderr)
    lost = re.search(r"Lost .* in (\d+) block", done.stdout.replace(",", ""))
    if stop is None or lost is None or abs(int(lost[1]) - count // _LOST_ONE_IN) > 3:
        raise Failure(f"the scan went wrong: {lost} {done.stderr}")
    return [Sample("wall_ms", wall_ms), Sample("stopped_ms", float(stop[1]))]


def _both(settings: Settings, shape: str, tracker: str) -> list[Sample]:
    """LeakSanitizer is spared the naming of frames."""
    output = process.run(["env", "LSAN_OPTIONS=leak_check_at_exit=0:symbolize=0",
                          settings.built("instruments/hold-blocks-lsan"), shape,
                          str(_count(settings))])
    check_ms, has_found = output.split()
    if not int(has_found):
        raise Failure("LeakSanitizer found no leak")
    return [*_scan(settings, shape, 1, tracker), Sample("lsan_ms", float(check_ms))]
