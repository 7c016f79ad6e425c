"""The command line."""
import argparse
import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NoReturn

from .jobs import SOURCE
from .suites import every_suite
from .trackers import TRACKERS

_EXAMPLES = """examples:
  bench/run                                   the default set, in under five minutes
  bench/run --quick -s programs -c python$    nmt against untracked, on one workload
  bench/run --quick -s pairs -c many_sites/malloc --threads 1,2,64
  bench/run -- sqlite3 my.db .dump            any command, beside the peers
  bench/run --compare old.json new.json
  bench/run --from run.json --docs            rewrite the figures and the chart in docs/

suites:   {suites}
trackers: {trackers}
"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def _names(known: Collection[str]) -> Callable[[str], tuple[str, ...]]:
    def parse(text: str) -> tuple[str, ...]:
        names = tuple(text.lower().replace(",", " ").split())
        for name in names or ("",):
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
        return names

    return parse


def _count(text: str) -> int:
    if not text.strip().isdecimal() or not 1 <= int(text) <= 4096:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to 4096")
    return int(text)


def _counts(text: str) -> tuple[int, ...]:
    return tuple(sorted({_count(word) for word in text.replace(",", " ").split() or [text]}))


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text, re.IGNORECASE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r}: {error}") from None


def _output(text: str) -> Path:
    """Tried now, rather than after minutes of measuring."""
    path = Path(text)
    try:
        existed = path.exists()
        path.open("a").close()
        if not existed:
            path.unlink()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot write {text}: {error.strerror}") from None
    return path


def parse() -> argparse.Namespace:
    suites = ["default", *every_suite()]
    parser = _Parser(
        prog="bench/run",
        usage="%(prog)s [OPTION]... [-- COMMAND...]",
        description="Measures nmt beside its peers, in interleaved rounds.",
        epilog=_EXAMPLES.format(suites=" ".join(suites), trackers=" ".join(TRACKERS)),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument_group("what to measure").add_argument
    add("command", nargs="*", metavar="COMMAND", help="a program of your own")
    add("-s", "--suite", type=_names(suites), metavar="NAMES", help="such as default,held-out")
    add("-c", "--case", type=_pattern, metavar="REGEX", help="only the cases that match")
    add("-t", "--tracker", type=_names(TRACKERS), metavar="NAMES", help="and their baselines")
    add("--threads", type=_counts, metavar="COUNTS", help="such as 1,2,64")
    add("--rounds", type=_count, metavar="N", help="9 unless told")
    add("--build", type=Path, default=SOURCE.parent / "build", metavar="FOLDER",
        help="configured with -DNMT_BENCH=ON")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--quick", action="store_true", help="nmt alone, at 1 and 2 threads, in 5 rounds")
    add("--full", action="store_true", help="every case under every tracker, however long")
    add("--smoke", action="store_true", help="only check that the harness works")
    add("--from", type=Path, dest="source", metavar="FILE", help="read results instead")
    add("--compare", type=Path, nargs=2, metavar=("OLD", "NEW"), help="two result files")
    add = parser.add_argument_group("output").add_argument
    add("--tables", action="store_true", help="print every suite's tables after the targets")
    add("--json", type=_output, metavar="FILE", help="save every sample")
    add("--svg", type=_output, metavar="FILE", help="draw throughput and overhead against threads")
    add("--docs", action="store_true", help="rewrite the figures and the chart in docs/")
    return parser.parse_args()
