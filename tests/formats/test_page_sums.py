"""The page's figures against the command's, on real profiles of Clang."""

import collections
import json
import re
import shutil
import tempfile
from pathlib import Path

from fixtures import DOCS, needs
from page import Key, PageTest, number

SOURCE = DOCS.parent / "bench/workloads/headers.cc"
EXACT = ("--scale", "B")
COLUMNS = {"live-bytes": ("Live", "live_bytes"), "total-blocks": ("Allocations", "total_blocks"),
           "at-peak": ("At peak", "at_peak_bytes"), "committed": ("Committed", "committed_bytes"),
           "temporary": ("Temporary", "temporary_blocks")}
# Many frames; one that is far out; only wrappers; a library; any letter case; nothing.
SEARCHES = ("Sema::Check", "ParseNamespace", "operator new", "libLLVM", "lEXER", "no such frame")


@needs("clang++")
class Sums(PageTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.shared = Path(tempfile.mkdtemp(prefix="nmt-test-"))
        cls.addClassCleanup(shutil.rmtree, cls.shared)

    def setUp(self):
        super().setUp()
        self.env["XDG_CACHE_HOME"] = str(self.shared)

    def clang(self, standard="17", level="detail"):
        path = self.shared / f"{standard}-{level}.nmt"
        if not path.exists():
            self.nmt("run", "--level", level, "-o", path, "--", "clang++", f"-std=c++{standard}",
                     "-fintegrated-cc1", "-fsyntax-only", "-w", SOURCE)
        return path

    def json(self, *command):
        return json.loads(self.nmt(*command, "-f", "json").stdout)

    def folded(self, *command):
        return self.stacks(*command[1:], command=command[0])

    def assert_stacks_as_in_text(self, *command):
        """The overview's list: the same figures in the same order, of as many rows."""
        text = self.nmt(*command, *EXACT).stdout
        listing = re.search(r"Stacks (?:by|at|still)[^:\n]*(?:: top \d+ of ([\d,]+))?\n"
                            r"((?:.+\n)+)", text)
        figures = re.findall(r"^ {0,15}([-+]?\d+)\b", listing[2] if listing else "", re.MULTILINE)
        shown = self.script("return [...document.querySelectorAll('#stacks td.sorted')]"
                            ".map((cell) => cell.textContent)")
        self.assertEqual([number(figure) for figure in shown], [int(figure) for figure in figures])
        if listing and listing[1]:
            self.assertEqual(len(shown) + number(self.text("#stacks .more")),
                             int(listing[1].replace(",", "")))

    def assert_rows_as_in_json(self, metric, *command):
        title, key = COLUMNS[metric]
        expected = [(row["name"], row[key], row.get("fate", ""))
                    for row in self.json(*command, "-m", metric)["rows"] if row[key] != 0]
        names = self.script("return [...document.querySelectorAll('#owners td a')]"
                            ".map((link) => link.textContent)")
        self.assertEqual([(name, number(row[title]), row.get("", ""))
                          for name, row in zip(names, self.rows("owners"))], expected)

    def test_a_search_sums_and_ranks_as_the_filter_does(self):
        command = ("report", self.clang(), "--metric", "total-bytes", "--top", "7")
        self.open(*command, *EXACT)
        self.assertGreater(self.script("return profile.calls.parent.length"), 50_000)
        self.assert_stacks_as_in_text(*command)
        for search in SEARCHES:
            with self.subTest(search):
                self.search(search)
                rows = self.json(*command[:4], "--view", "library", "--filter", search)["rows"]
                self.assertEqual(number(self.text("#sum")), sum(row["total_bytes"] for row in rows))
                self.assertEqual(bool(rows), search != "no such frame")
                self.assert_stacks_as_in_text(*command, "--filter", search)

    def test_the_options_choose_what_the_page_opens_on(self):
        for view, metric, more in (("function", "at-peak", ("--filter", "parse")),
                                   ("function", "live-bytes", ("--skip", "llvm::*")),
                                   ("library", "temporary", ())):
            with self.subTest(view=view, metric=metric):
                command = ("report", self.clang(), "--view", view, "--top", "4", *more)
                self.open(*command, "--metric", metric, *EXACT)
                self.assertEqual(self.value("metric"), metric)
                self.assert_rows_as_in_json(metric, *command)
                self.choose("metric", "committed")
                self.assert_rows_as_in_json("committed", *command)

    def test_whole_stacks_are_those_of_the_stack_view(self):
        command = ("report", self.clang(), "--view", "stack", "--top", "20", "-m", "live-bytes")
        report = self.json(*command)
        self.open(*command, *EXACT)
        self.assertEqual([(number(row["Live"]), number(row["Allocated"]))
                          for row in self.rows("stacks")],
                         [(site["live_bytes"], site["total_bytes"]) for site in report["sites"]])
        self.click(self.find("#stacks summary"))
        frames = self.script("return [...document.querySelectorAll('li .frame > :first-child')]"
                             ".map((name) => name.textContent)")
        self.assertEqual([name for name in frames if name != "[cut]"],
                         [report["frames"][i]["function"] for i in report["sites"][0]["stack"]])

    def test_a_part_is_never_called_all(self):
        whole = self.json("report", self.clang(), "--summary")["totals"]["live_bytes"]
        self.open("report", self.clang(), "--top", "2", "-m", "live-bytes", *EXACT)
        self.assertEqual(self.pointed(), ("all", f"{whole} B, 100% of all"))
        self.assertEqual(len(self.rows("stacks")), 2)
        command = ("report", self.clang(), "--filter", "ParseNamespace", "-m", "live-bytes")
        part = sum(value for _, value in self.folded(*command))
        self.open(*command, *EXACT)
        self.assertEqual(self.pointed(),
                         ("all that matches", f"{part} B, {round(100 * part / whole)}% of all"))
        self.assert_stacks_as_in_text(*command, "--top", "10")

    def walk(self, keys, stacks):
        """Each box on the way holds the stacks that begin with the path to it."""
        self.tab_to("flame")
        path = []
        for key in keys:
            self.press(key)
            name, figure = self.pointed()
            path[len(path) - (key != Key.DOWN):] = [name]
            self.assertEqual(number(figure),
                             sum(value for stack, value in stacks if stack[:len(path)] == path))
        return path

    def test_both_graphs_hold_the_stacks(self):
        command = ("report", self.clang(), "-m", "live-bytes")
        self.open(*command, *EXACT)
        self.assertEqual(len(self.walk(Key.DOWN * 25, self.folded(*command))), 25)
        self.choose("graph", "bottom-up")
        report = self.json(*command, "--top", "20000")
        stacks = [([report["frames"][i]["function"] for i in site["stack"][site["wrappers"]:]],
                   site["live_bytes"]) for site in report["sites"]]
        self.assertEqual(len(self.walk(Key.DOWN + Key.RIGHT * 2 + Key.DOWN * 3, stacks)), 4)

    def test_with_its_callees_a_function_counts_once_in_each_stack(self):
        command = ("report", self.clang(), "-m", "live-bytes")
        sums = collections.Counter()
        for stack, value in self.folded(*command):
            sums.update(dict.fromkeys(set(stack) - {"[cut]"}, value))
        self.open(*command, "--view", "function", "--top", "60", *EXACT)
        self.choose("sums", "with-callees")
        shown = [(row["name"].strip(), number(row["With callees"])) for row in self.rows("owners")]
        self.assertEqual([value for _, value in shown], sorted(sums.values())[:-61:-1])
        self.assertEqual(shown, [(name, sums[name]) for name, _ in shown])
        self.click(self.find("#owners tr:last-child td a"))
        self.assertEqual(number(self.text("#sum")), shown[-1][1])

    def test_a_diff(self):
        command = ("diff", self.clang("20"), self.clang("17"), "--top", "6")
        live = ("-m", "live-bytes")
        self.open(*command, *live, *EXACT)
        signs = collections.Counter()
        for search in ("", *SEARCHES[:3]):
            self.search(search)
            wanted = ("--filter", search) if search else ()
            rows = self.json(*command[:3], "--view", "library", *wanted)["rows"]
            self.assertEqual(number(self.text("#sum")), sum(row["live_bytes"] for row in rows))
            self.assert_stacks_as_in_text(*command, *live, *wanted)
            signs.update(row["Live"][0] for row in self.rows("stacks"))
        self.assertEqual(signs.keys(), {"+", "-"})
        self.press(Key.ESCAPE)
        now = self.json("report", self.clang("17"), "--summary")["totals"]["live_bytes"]
        self.assertIn(f"now {now} B", self.text("#sum"))
        self.click("Functions")
        for metric in "live-bytes", "total-blocks":
            self.choose("metric", metric)
            self.assert_rows_as_in_json(metric, *command, "--view", "function")

    def test_estimates_have_the_errors_of_the_command(self):
        command = ("report", self.clang(level="sampled"), "--view", "function", "-m", "live-bytes",
                   "--top", "3")
        self.open(*command, *EXACT)
        self.assertIn("estimates", self.text("#notes"))
        self.assertIn("±", self.text("#sum"))
        self.assert_rows_as_in_json("live-bytes", *command)
        for shown, row in zip(self.rows("owners"), self.json(*command)["rows"], strict=True):
            error = row["error"]["live_bytes"]
            self.assertAlmostEqual(number(shown["±"]), error, delta=1 + error / 10_000)

    def test_sizes_are_those_of_the_size_view(self):
        command = ("report", self.clang(), "--view", "size")
        self.open(*command, *EXACT)
        self.search("lexer")
        report = self.json(*command, "--filter", "lexer")
        self.assertEqual([(number(row["name"]), number(row["Live"]), number(row["Blocks"]))
                          for row in self.rows("sizes")],
                         [(size["least_bytes"], size["live_bytes"], size["live_blocks"])
                          for size in report["sizes"]])
        size = report["sizes"][-2]
        self.click(self.find("#sizes tr:nth-last-child(2) a"))
        self.assertEqual(self.text("#stacks h2"),
                         "Blocks of {least_bytes}-{most_bytes} B".format(**size))
        self.visit(self.browser.current_url + "&rows=999")
        self.assertEqual(sum(number(row["Live"]) for row in self.rows("stacks")),
                         size["live_bytes"])

    def test_units_are_those_of_the_text(self):
        for scale in "auto", "KB", "GB":
            command = ("report", self.clang(), "--view", "function", "-m", "live-bytes",
                       "--scale", scale)
            self.open(*command)
            figures = re.findall(r"^ *([\d.]+ \w*B) ", self.nmt(*command).stdout, re.MULTILINE)
            self.assertEqual([row["Live"] for row in self.rows("owners")], figures[:30])
