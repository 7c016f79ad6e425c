"""Uses the HTML report as a reader does: in Chromium, with real keys and a real pointer."""

import contextlib
import itertools
import re
import unittest

from fixtures import FormatsTest, needs

try:
    from harness.browser import chromium, settle
    from selenium.webdriver import ActionChains
except ImportError:
    chromium = settle = None

ROW_PIXELS = 20
READ_TABLE = """
const titles = [...arguments[0].querySelectorAll("th")].map((cell) => cell.textContent);
return [...arguments[0].querySelectorAll("tbody tr")].map((row) => Object.fromEntries(
    [...row.cells].map((cell, i) => [cell.nextSibling ? titles[i] : "name", cell.innerText])));
"""


class Key:
    """WebDriver's codes."""
    BACKSPACE, TAB, ENTER, SHIFT, CONTROL = "\ue003", "\ue004", "\ue007", "\ue008", "\ue009"
    ESCAPE, PAGE_DOWN = "\ue00c", "\ue00f"
    LEFT, UP, RIGHT, DOWN = "\ue012", "\ue013", "\ue014", "\ue015"


def number(text):
    """The first figure in text that was written with --scale B."""
    return int(re.search(r"[-+]?\d+", text)[0])


@needs("chromium", "chromedriver")
@unittest.skipUnless(chromium, "needs Selenium")
class PageTest(FormatsTest):
    numbers = itertools.count()

    @classmethod
    def setUpClass(cls):
        closing = contextlib.ExitStack()
        cls.addClassCleanup(closing.close)
        cls.browser = closing.enter_context(chromium())

    def tearDown(self):
        self.assertEqual(self.browser.get_log("browser"), [], "errors, or breaches of the policy")

    def open(self, *command, address=""):
        """Shows what nmt writes for the command."""
        path = self.folder / f"{next(self.numbers)}.html"
        self.nmt(*command, "--format", "html", "-o", path)
        self.visit(f"{path.as_uri()}#{address}")
        return path

    def visit(self, url):
        self.browser.get(url)
        settle(self.browser)

    def back(self):
        self.browser.back()
        settle(self.browser)

    def act(self, actions):
        actions(ActionChains(self.browser, duration=0)).perform()
        settle(self.browser)

    def press(self, *keys, holding=None):
        if holding:
            self.act(lambda chain: chain.key_down(holding).send_keys(*keys).key_up(holding))
        else:
            self.act(lambda chain: chain.send_keys(*keys))

    def search(self, text):
        self.press("/" if self.focused() != "search" else Key.ESCAPE, text)

    def click(self, target):
        """An element, or the text of a link."""
        (self.browser.find_element("partial link text", target) if isinstance(target, str)
         else target).click()
        settle(self.browser)

    def choose(self, selector, option):
        self.click(self.find(f"#{selector} option[value='{option}']"))

    def point(self, selector, share, y):
        """Moves the pointer to a share of an element's width, and y pixels below its top."""
        target = self.find(selector)
        box = self.script("arguments[0].scrollIntoView({block: 'nearest'});"
                          "return arguments[0].getBoundingClientRect()", target)
        self.act(lambda chain: chain.move_to_element_with_offset(
            target, int((share - 0.5) * box["width"]), int(y - box["height"] / 2)))

    def point_at_box(self, share, row):
        self.point("#flame-canvas", share, (row + 0.5) * ROW_PIXELS)

    def tab_to(self, wanted):
        for _ in range(30):
            if self.focused() == wanted:
                return
            self.press(Key.TAB)
        self.fail(f"Tab does not reach {wanted}")

    def script(self, source, *arguments):
        return self.browser.execute_script(source, *arguments)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def text(self, selector):
        return self.find(selector).text

    def value(self, id):
        return self.find(f"#{id}").get_property("value")

    def focused(self):
        return self.script("return document.activeElement.id || document.activeElement.tagName")

    def pointed(self):
        """The name and the figure of the flame graph's box."""
        return self.text("#pointed .code"), self.text("#pointed .figure")

    def rows(self, section):
        return self.script(READ_TABLE, self.find(f"#{section}"))
