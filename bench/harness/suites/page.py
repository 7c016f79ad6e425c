"""The HTML report of a million stacks: writing it, and using it in Chromium."""
# Much of Selenium has no types.
# mypy: allow-untyped-calls
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from .. import process
from ..jobs import Cadence, Job, Sample, Settings
from ..process import Failure
from ..trackers import Missing

Recorder = Callable[[Settings, int, Path], None]


def jobs(settings: Settings) -> Iterator[Job]:
    yield Job("held", "detail", Cadence.EVERY_THIRD, partial(_measure, settings, _held, "18, 1"))
    yield Job("random", "detail", Cadence.EVERY_THIRD, partial(_measure, settings, _random, "le17"))


def _held(settings: Settings, stacks: int, recording: Path) -> None:
    """A real process, whose stacks are 20 frames deep and made of 40 functions."""
    holder = [str(settings.built("instruments/hold-stacks")), str(stacks)]
    with process.tracking(settings, "detail") as variables:
        with process.started(["env", *process.assignments(variables), *holder]) as running:
            if running.stdout is None or not running.stdout.readline():
                raise Failure("the program did not start")
            process.run([settings.nmt, "save", str(running.pid), "-o", recording])
        process.run([settings.nmt, "clean", str(running.pid)])


def _random(settings: Settings, stacks: int, recording: Path) -> None:
    """30 frames drawn from 20,000, which neither compress nor merge. It comes with the tests."""
    process.run([settings.build / "tests/formats/make-recording", str(stacks), recording])


def _measure(settings: Settings, record: Recorder, search: str, _tracker: str) -> list[Sample]:
    process.require("chromedriver")
    with process.scratch() as folder:
        recording, page = folder / "stacks.nmt", folder / "page.html"
        record(settings, 1000 if settings.smoke else 1_000_000, recording)
        start = time.monotonic()
        process.run([settings.nmt, "report", recording, "--format", "html", "-o", page])
        figures = {"write_ms": (time.monotonic() - start) * 1000}
        figures.update(mib=page.stat().st_size / 2**20, **_use(page, search))
    return [Sample(metric, value) for metric, value in figures.items()]


def _use(page: Path, search: str) -> dict[str, float]:
    try:
        from ..browser import chromium, press, settle
        from selenium.webdriver import Keys
    except ImportError as error:
        raise Missing(f"page: {error}") from None
    with chromium() as browser:
        browser.get(page.as_uri())
        figures = {"graph_ms": settle(browser)}
        figures["paint_ms"] = browser.execute_script(
            "return performance.getEntriesByName('first-contentful-paint')[0].startTime")
        press(browser, "/")
        figures["key_ms"] = max(press(browser, letter) for letter in search)
        press(browser, Keys.ESCAPE)
        for key in Keys.TAB * 4 + Keys.DOWN * 8:
            press(browser, key)
        figures["zoom_ms"] = press(browser, Keys.ENTER)
        if "zoom=" not in browser.current_url:
            raise Failure("the keys did not zoom")
        browser.execute_script("document.getElementById('graph').focus()")
        figures["bottom_up_ms"] = press(browser, Keys.DOWN)
        if "bottom-up" not in browser.current_url:
            raise Failure("the keys did not turn the graph")
    return figures
