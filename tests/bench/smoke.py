"""Runs the default set with tiny counts. It checks that figures come out, never how large."""
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from harness import targets
from harness.jobs import SOURCE
from harness.results import Key, Results


def bench(*arguments):
    command = [SOURCE / "run", "--build", os.environ["NMT_BUILD_FOLDER"], *arguments]
    return subprocess.run(command, capture_output=True, text=True)


class Smoke(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with tempfile.TemporaryDirectory() as folder:
            json, svg = Path(folder, "run.json"), Path(folder, "run.svg")
            cls.ran = bench("--smoke", "--tables", "--json", json, "--svg", svg)
            cls.results = Results.load(json)
            cls.chart = ElementTree.parse(svg)

    def test_no_job_fails(self):
        self.assertEqual(self.results.failures, [])
        self.assertEqual(self.ran.returncode, 0, self.ran.stderr)

    def test_every_target_is_measured(self):
        if self.results.missing:
            self.skipTest("; ".join(self.results.missing))
        self.assertNotIn("not measured", targets.table(self.results, name_gaps=True))

    def test_the_chart_draws_nmt(self):
        self.assertIn("nmt, whole stacks", [element.text for element in self.chart.iter()])

    def test_the_instruction_counter_finds_a_shared_atomic(self):
        if not self.results.keys(suite="instructions"):
            self.skipTest("x86-64 only")
        for metric in ("locked", "shared_writes"):
            key = Key("instructions", "hot_site/shared_atomic", "untracked", metric)
            self.assertEqual(self.results.value(key).value, 2)
            self.assertEqual(self.results.value(key._replace(case="hot_site/ticket")).value, 0)

    def test_a_command_that_fails_gives_no_figures(self):
        ran = bench("--quick", "--", "sh", "-c", "exit 3")
        self.assertEqual(ran.returncode, 1)
        self.assertIn("sh: exit status 3", ran.stdout)
        self.assertNotIn("CPU time", ran.stdout)
