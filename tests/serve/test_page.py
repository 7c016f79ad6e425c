"""The page of processes, in Chromium on a phone's screen."""

import contextlib
import os
import shutil

from fixtures import needs
from support import ServeTest

with contextlib.suppress(ImportError):  # the test is then skipped
    from harness.browser import chromium, settle

TITLE = "<img src=x>&amp;\"'</a>" + "w" * 150
PHONE = {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": True}


@needs("chromium", "chromedriver")
class Page(ServeTest):
    def rows(self, browser):
        return [row.text for row in browser.find_elements("css selector", "tbody tr")]

    def follow(self, browser, link):
        """Returns the text of the report behind it."""
        link.click()
        settle(browser)
        text = browser.find_element("css selector", "body").text
        browser.back()
        return text

    def test_running_and_ended_processes(self):
        if "chromium" not in globals():
            self.skipTest("needs Selenium")
        self.env["TITLE"] = TITLE
        program = shutil.copy(os.environ["SUBJECT"], self.folder / ("s" * len(TITLE)))
        server = self.serve()
        dead = self.watched(server, "queue", "wait", "title", "wait", program=program)
        self.advance(dead)
        self.fresh_series(server)
        self.kill(dead)
        parent = self.watched(server, "cache", "title", "fork", "wait", program=program)
        parent.stdout.readline()
        self.wait_until(lambda: server.kept() == 1 and len(server.running()) == 2)
        self.fresh_series(server)

        with chromium() as browser:
            browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", PHONE)
            browser.get(f"http://127.0.0.1:{server.port}/")
            rows = self.rows(browser)
            self.assertEqual([TITLE in row.replace("\n", "") for row in rows], [True] * 3, rows)
            self.assertTrue(any(str(parent.pid) in row and "8.0 MiB" in row for row in rows[:2]))
            self.assertRegex(rows[2], rf"(?s)^{dead.pid}\b.*Found dead.*64\.0 MiB")
            self.assertEqual(browser.find_elements("css selector", "img"), [])
            self.assertEqual(browser.execute_script("return document.documentElement.scrollWidth"),
                             PHONE["width"])
            self.assertEqual(browser.get_log("browser"), [])
            [tree] = browser.find_elements("link text", "tree")
            self.assertIn("72.0 MiB", self.follow(browser, tree))
            ended = browser.find_elements("css selector", ".title")[2]
            self.assertIn("fill_queue", self.follow(browser, ended))
