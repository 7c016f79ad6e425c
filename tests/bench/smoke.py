"""Runs the default set with tiny counts. Of the figures only instruction counts mean anything."""
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from harness import targets
from harness.jobs import SOURCE
from harness.results import Key, Results

COUNTS = Path(__file__).with_name("instruction_counts.json")


def bench(*arguments):
    command = [SOURCE / "run", "--build", os.environ["NMT_BUILD_FOLDER"], *arguments]
    return subprocess.run(command, capture_output=True, text=True)


class Smoke(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        with tempfile.TemporaryDirectory() as folder:
            saved, svg = Path(folder, "run.json"), Path(folder, "run.svg")
            cls.ran = bench("--smoke", "--tables", "--json", saved, "--svg", svg)
            cls.results = Results.load(saved)
            cls.chart = ElementTree.parse(svg)

    def test_no_job_fails(self):
        self.assertEqual(self.results.failures, [])
        self.assertEqual(self.ran.returncode, 0, self.ran.stderr)

    def test_every_target_is_measured(self):
        if self.results.missing:
            self.skipTest("; ".join(self.results.missing))
        gaps = [line for line in targets.table(self.results, name_gaps=True).splitlines()
                if "not measured" in line]
        self.assertEqual(len(gaps), 1, gaps)
        self.assertIn("each distinct stack", gaps[0])  # the smoke run's program has too few

    def test_no_instruction_count_has_risen(self):
        counts = {f"{key.case}/{key.tracker}": round(self.results.added(key).value)
                  for key in self.results.keys(suite="callgrind") if key.tracker != "untracked"}
        about = self.results.about
        toolchain = f"{about['system']}; cc {about['compiler'].split()[-1]}; {about['build']}"
        known = json.loads(COUNTS.read_text()).get(toolchain)
        if known is None:
            self.skipTest(f"add to {COUNTS.name}: {json.dumps({toolchain: counts})}")
        self.assertEqual(counts.keys(), known.keys(), self.results.missing)
        risen = {name: (known[name], now) for name, now in counts.items() if now > known[name]}
        self.assertEqual(risen, {})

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
