"""Temporary blocks, and the sizes of live ones, in a program whose figures are known."""

import json
import os
import re

from fixtures import DOCS, FormatsTest, needs

PROGRAM = os.environ["LIFETIMES"]


class LifetimesTest(FormatsTest):
    def record(self, *arguments, options=()):
        self.nmt("run", "-o", "r", *options, PROGRAM, *arguments)

    def read(self, *arguments):
        return json.loads(self.nmt("report", *arguments, "--format", "json").stdout)


class Temporary(LifetimesTest):
    def counts(self, *target):
        rows = self.read(*target, "--view", "function")["rows"]
        counts = {row["name"]: row["temporary_blocks"] for row in rows}
        return {name: count for name, count in counts.items() if count}

    def test_each_pattern(self):
        self.record()
        counts = self.counts("r", "--skip", "take")
        for name, count in dict(of_every_size=1000, very_often=600_000, zeroed_and_aligned=1000,
                                replaced=0, outer=0, inner=1000, grown=1000, made_elsewhere=0,
                                in_turns=2000).items():
            self.assertEqual(counts.get(name, 0), count, name)
        self.assertEqual(self.read("r", "--summary")["totals"]["temporary_blocks"],
                         sum(counts.values()))

    def test_a_child_starts_from_none(self):
        self.record("fork")
        child = self.read("r")["other_processes"][0]["pid"]
        self.assertEqual(self.counts("r", "--process", str(child), "--skip", "take"), {"inner": 1})

    def test_other_levels_have_none(self):
        for level in ("summary", "sampled"):
            self.record(options=("--level", level))
            self.assertNotIn("temporary_blocks", self.read("r")["totals"])
            self.refused("--level detail", "report", "r", "--metric", "temporary")

    @needs("heaptrack", "sqlite3")
    def test_heaptrack_agrees(self):
        command = ["sqlite3", ":memory:", "CREATE TABLE t AS SELECT value, hex(value * 7919) h "
                   "FROM generate_series(1, 5000); SELECT count(DISTINCT h) FROM t"]
        self.nmt("run", "-o", "r", *command)
        self.env["QT_QPA_PLATFORM"] = "none"  # so that its viewer, if there is one, cannot open
        output = self.call("heaptrack", "-o", "h", *command, status=None).stderr
        theirs = int(re.search(r"temporary allocations:\s+(\d+)", output)[1])
        self.assertGreater(theirs, 100)
        self.assertAlmostEqual(self.read("r")["totals"]["temporary_blocks"], theirs, delta=5)


class Sizes(LifetimesTest):
    MIXED = [(16, 24_000, 1000), (2048, 30_000, 10), (1 << 20, 1 << 20, 1)]

    @staticmethod
    def figures(sizes):
        return [(size["least_bytes"], size["live_bytes"], size["live_blocks"]) for size in sizes]

    def sizes(self, *target):
        return self.figures(self.read(*target, "--view", "size")["sizes"])

    def check_counted(self, *target):
        self.assertEqual(self.sizes(*target, "--filter", "mixed"), self.MIXED)
        self.assertEqual(self.sizes(*target, "--filter", "uniform"), [(64, 30_000, 300)])
        report = self.read(*target, "--view", "size")
        self.assertEqual(self.figures(report["sites"][0]["sizes"]), self.MIXED)
        self.assertNotIn("guess", " ".join(report["notes"]))
        for key in ("live_bytes", "live_blocks"):
            self.assertEqual(sum(size[key] for size in report["sizes"]), report["totals"][key])

    def test_at_the_exit(self):
        self.record()
        self.check_counted("r")
        text = self.nmt("report", "r", "--view", "size", "--skip", "leak").stdout
        self.assertRegex(text, r"1-2 MiB +#{20} +mixed\n")
        self.assertRegex(text, r"1,011 +all +mixed < main\n.* 1,000 +16-31 B\n")
        self.assertIn("Block size", self.nmt("report", "r", "--detail").stdout)

    def test_running_saved_and_killed(self):
        process, pid = self.start(PROGRAM, preloaded=True)
        self.check_counted(pid)
        self.nmt("save", pid, "-o", "saved")
        self.check_counted("saved")
        process.kill()
        process.wait()
        self.assertEqual(self.sizes(pid, "--filter", "uniform"), [(64, 30_000, 300)])
        self.assertEqual(self.sizes(pid, "--filter", "mixed"), [(1024, 1_102_576, 1011)])
        self.assertIn("a guess", self.nmt("report", pid, "--view", "size").stdout)
        self.refused("on both sides", "diff", "saved", pid, "--view", "size")

    def test_a_tree_counts_what_was_inherited_once(self):
        self.record("fork")
        self.check_counted("r", "--tree")
        self.check_counted("r", "--process", self.read("r")["other_processes"][0]["pid"])
        process, _ = self.start(PROGRAM, "fork", preloaded=True)
        self.check_counted(process.pid, "--tree")

    def test_a_diff(self):
        self.record()
        self.nmt("run", "-o", "none", "true")
        sizes = json.loads(self.nmt("diff", "r", "none", "--view", "size", "--filter", "mixed",
                                    "--format", "json").stdout)["sizes"]
        self.assertEqual(self.figures(sizes), [(least, -a, -b) for least, a, b in self.MIXED])
        self.assertEqual(self.stacks("r", "r", "--view", "size", command="diff"), [])

    def test_a_summary_has_them_while_it_runs(self):
        self.env["NMT_LEVEL"] = "summary"
        process, pid = self.start(PROGRAM, preloaded=True)
        self.assertLessEqual({self.MIXED[0][0], 64, 1 << 20}, {row[0] for row in self.sizes(pid)})
        self.assertEqual(self.sizes(pid)[-1], self.MIXED[-1])
        process.kill()
        process.wait()
        self.refused("not counted", "report", pid, "--view", "size")

    def test_samples_keep_theirs_after_a_kill(self):
        self.env.update(NMT_LEVEL="sampled", NMT_SAMPLE="1k")
        process, pid = self.start(PROGRAM, preloaded=True)
        process.kill()
        process.wait()
        sizes = self.sizes(pid, "--filter", "mixed")
        self.assertEqual([row[0] for row in sizes], [row[0] for row in self.MIXED])
        self.assertEqual(sizes[-1], self.MIXED[-1])

    @needs("jsonschema")
    def test_the_schema(self):
        self.record()
        for options in (["--view", "size"], ["--detail"]):
            self.nmt("report", "r", "--format", "json", "-o", "r.json", *options)
            self.call("jsonschema", "--instance", "r.json", DOCS / "report.schema.json")
