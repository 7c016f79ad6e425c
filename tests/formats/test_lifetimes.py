"""Temporary blocks, and the sizes of live ones, in a program whose figures are known."""

import json
import os
import re

from fixtures import FormatsTest, needs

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
