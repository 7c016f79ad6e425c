"""Headless Chromium with the HTML report in it, for its benchmark and its tests."""
# Much of Selenium has no types.
# mypy: allow-untyped-calls
import contextlib
import os
import shutil
import sys
from collections.abc import Iterator

# Debian's Selenium is pure Python, so it serves any Python that the user may have put first.
sys.path.append("/usr/lib/python3/dist-packages")

from selenium.webdriver import ActionChains, Chrome, ChromeOptions  # noqa: E402
from selenium.webdriver.chrome.service import Service  # noqa: E402

_FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-dev-shm-usage",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--window-size=1400,1000",
)

# A promise of the page's clock, once the page has nothing left to do and has painted.
_SETTLED = """new Promise((done) => {
  const isBusy = () => document.querySelector("#status:not([hidden], .failed), [aria-busy=true]");
  const check = () => requestAnimationFrame(() => setTimeout(
      () => (isBusy() ? check() : done(performance.now()))));
  check();
})"""


@contextlib.contextmanager
def chromium() -> Iterator[Chrome]:
    options = ChromeOptions()
    options.binary_location = str(shutil.which("chromium"))
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in (*_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
        options.add_argument(flag)
    with Chrome(options=options, service=Service(str(shutil.which("chromedriver")))) as browser:
        browser.set_script_timeout(120)
        yield browser


def settle(browser: Chrome) -> float:
    """The milliseconds since the page began to load."""
    return float(browser.execute_script(f"return {_SETTLED}"))


def press(browser: Chrome, key: str) -> float:
    """The milliseconds from the key to its whole result."""
    browser.execute_script(f"""window.keyMs = new Promise((done) => addEventListener("keydown",
        async (event) => done(await {_SETTLED} - event.timeStamp), {{once: true}}))""")
    ActionChains(browser).send_keys(key).perform()
    return float(browser.execute_script("return window.keyMs"))
