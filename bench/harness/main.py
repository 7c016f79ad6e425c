"""From the options to a run, and from its results to the outputs."""
import argparse
import signal
import sys

from . import chart, compare, document, machine, options, process, schedule
from .jobs import SOURCE, Settings
from .results import Results
from .suites import NOT_BY_DEFAULT, every_suite
from .trackers import LEVELS, Missing


def main() -> int:
    arguments = options.parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that children are ended too
    try:
        if arguments.compare:
            print(compare.report(*map(Results.load, arguments.compare)))
            return 0
        results = Results.load(arguments.source) if arguments.source else _measure(arguments)
        _write(arguments, results)
        return 1 if results.failures else 0
    except (OSError, ValueError, Missing) as error:
        print(f"bench/run: {error}", file=sys.stderr)
        return 2


def _suite_names(arguments: argparse.Namespace) -> list[str]:
    default = [name for name in every_suite() if name not in NOT_BY_DEFAULT]
    asked = list(arguments.suite or ())
    if arguments.command:
        asked.append("command")
    if not asked:
        asked = ["default", "held-out", "hard-cases"] if arguments.full else ["default"]
    names = (name for word in asked for name in (default if word == "default" else [word]))
    return list(dict.fromkeys(names))


def _measure(arguments: argparse.Namespace) -> Results:
    brief = arguments.quick or arguments.smoke
    threads = arguments.threads or ((1, 2) if brief else None)
    settings = Settings(arguments.build.resolve(), threads, arguments.command, arguments.smoke)
    if not settings.built("pairs").exists():
        raise ValueError(f"{settings.build} holds no benchmarks: build with -DNMT_BENCH=ON")
    if arguments.command:
        process.require(arguments.command[0])

    trackers = arguments.tracker or (LEVELS if arguments.quick else None)
    selection = schedule.Selection(arguments.case, trackers, arguments.full)
    groups = [
        group
        for name in _suite_names(arguments)
        for group in schedule.plan(name, every_suite()[name](settings), selection)
    ]
    if not groups:
        raise ValueError("no case matches these options")

    results = Results(machine.describe(settings))
    rounds = arguments.rounds or (1 if arguments.smoke else 5 if arguments.quick else 9)
    try:
        schedule.run(groups, rounds, results)
    except KeyboardInterrupt:
        results.failures.append("interrupted: the figures are those of the jobs that had ended")
    return results


def _write(arguments: argparse.Namespace, results: Results) -> None:
    if arguments.json:
        results.save(arguments.json)
    narrowed = bool(arguments.case or arguments.tracker or arguments.quick)
    narrowed |= not {"pairs", "programs"} <= set(_suite_names(arguments))
    with_tables: bool = arguments.tables or narrowed
    print(document.report(results, lambda _: with_tables, name_gaps=not narrowed))
    if arguments.svg:
        arguments.svg.write_text(chart.draw(results))
    if arguments.docs:
        document.update_docs(results, SOURCE.parent / "docs/performance.md")
