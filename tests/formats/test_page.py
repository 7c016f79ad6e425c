"""The HTML report in a real browser. A script added to a copy clicks, types and reads."""

import html
import json
import os
import re

from fixtures import FormatsTest, needs

PROBE = """<script>{
  const boxes = () => [...document.querySelectorAll("#flame button")];
  const box = (name) => boxes().find((found) => found.textContent === name);
  const width = (name) => box(name) && Math.round(parseFloat(box(name).style.width));
  const text = (id) => byId(id).textContent;
  const enter = (id, value, event) => {
    byId(id).value = value;
    byId(id).dispatchEvent(new Event(event));
  };
  const seen = {};
  %s
  document.body.append(element("pre", { id: "seen" }, JSON.stringify(seen)));
}</script>"""


@needs("chromium")
class Page(FormatsTest):
    def browse(self, page, steps):
        (self.folder / "page.html").write_text(page + PROBE % steps)
        dom = self.call(
            "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
            "--disable-background-networking", "--disable-component-update", "--disable-sync",
            f"--user-data-dir={self.folder / 'profile'}", "--window-size=1400,900",
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            "--dump-dom", (self.folder / "page.html").as_uri(),
        ).stdout
        return json.loads(html.unescape(re.search('<pre id="seen">(.*)</pre>', dom)[1]))

    def test_it_zooms_searches_and_changes_metric(self):
        seen = self.browse(self.report("after", "html"), """
            seen.whole = [width("lookup"), width("accept_client")];
            box("lookup").click();
            seen.zoomed = [width("cache_fill"), width("accept_client")];
            byId("reset").click();
            enter("search", "ACCEPT", "input");
            seen.found = [text("found"), box("accept_client").className];
            enter("metric", "committed_bytes", "change");
            seen.mapped = width("open_pool");
            seen.lines = document.querySelectorAll("#timeline polyline").length;
            seen.tables = text("tables");""")
        self.assertRegex(seen.pop("tables"), "Growing steadily.*cache_fill.*Categories.*db/pages")
        self.assertEqual(seen, {
            "whole": [85, 11], "zoomed": [100, None], "mapped": 100, "lines": 2,
            "found": ["8.0 MiB (11.3%) under matches", "match"],
        })

    def test_diff(self):
        seen = self.browse(self.diff("html"), """
            seen.grew = [text("pointed").split(" in ")[0], width("cache_fill"), width("warm_up")];
            enter("direction", "down", "change");
            seen.shrank = [text("pointed").split(" in ")[0], width("warm_up")];""")
        self.assertEqual(seen, {"grew": ["+41.0 MiB (100.0%)", 98, None],
                                "shrank": ["-1.0 MiB (100.0%)", 100]})

    def test_hostile_names_stay_text(self):
        seen = self.browse(self.report("hostile", "html"), """
            seen.markup = document.querySelectorAll("img, b").length;
            seen.names = boxes().map((found) => found.textContent);
            seen.tables = text("tables");""")
        self.assertEqual(seen["markup"], 0)
        for name in ("</script><b id=broken>", "<!--<script>", "__proto__"):
            self.assertIn(name, seen["names"])
            self.assertIn(name, seen["tables"])

    def test_a_large_profile_keeps_its_total_in_a_small_page(self):
        page = self.report("30000", "html")
        data = json.loads(re.search('id="data">(.*?)</script>', page)[1])
        self.assertGreater(data["flame"]["merged"], 0)
        self.assertEqual(sum(data["flame"]["live_bytes"]["up"][1::2]), data["totals"]["live_bytes"])
        self.assertLess(len(page), 3_000_000)
