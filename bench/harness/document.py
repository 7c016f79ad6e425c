"""A run as text: for the terminal, and between the markers of docs/performance.md."""
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from . import chart, targets, views
from .results import DISCARDED, Results

_MARKED = re.compile(r"(<!-- figures -->\n).*?(<!-- end of figures -->)", re.DOTALL)
_KEY = "Medians over rounds, ± half the range of the middle half. * marks more threads than cores."


def report(results: Results, wanted: Callable[[views.View], bool], name_gaps: bool) -> str:
    parts = [_about(results), targets.table(results, name_gaps), *_problems(results)]
    for suite in views.suites_in(results):
        if tables := list(views.tables(results, suite, wanted)):
            parts += [f"### {suite}", *tables]
    return "\n\n".join(part for part in parts if part)


def update_docs(results: Results, page: Path) -> None:
    figures = report(results, lambda view: view.headline, name_gaps=True)
    picture = chart.draw(results)
    old = page.read_text()
    updated, count = _MARKED.subn(lambda mark: f"{mark[1]}\n{figures}\n\n{mark[2]}", old)
    if count != 1:
        raise ValueError(f"{page} has lost the markers around its figures")
    page.write_text(updated)
    page.with_suffix(".svg").write_text(picture)


def _about(results: Results) -> str:
    return (
        "`{command}` at commit {commit}, on {date}, with a load of {load} at the start.\n"
        "{cpu}, {cores} cores; {system}; {libc}; {compiler}, {build}.\n"
        "HotSpot of {hotspot}; {heaptrack}.\n"
    ).format_map(defaultdict(lambda: "unknown", results.about)) + _KEY


def _problems(results: Results) -> list[str]:
    lists = (("Missing", results.missing), ("Failed", results.failures))
    problems = ["\n- ".join([f"{title}:\n", *lines]) for title, lines in lists if lines]
    discarded = sum(len(results.samples[key]) for key in results.keys(metric=DISCARDED))
    if discarded:
        problems.append(f"Samples left out because their threads took turns: {discarded}.")
    return problems
