"""Starts the programs of this folder, and asks nmt about them."""

import json
import os
import re
from pathlib import Path

from driver import PRELOAD, CliTest

MIB = 1 << 20
PARTS = ("live_heap", "allocator", "regions", "thread_stacks", "files", "nmt", "remainder")
HOLDER, JEMALLOC = os.environ["HOLDER"], os.environ["JEMALLOC"]


def kernel_bytes(pid, field):
    rollup = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(re.search(rf"{field}: *(\d+)", rollup)[1]) * 1024


class ResidentTest(CliTest):
    def launch(self, *command, libraries=(PRELOAD,), **variables):
        settings = {"LD_PRELOAD": " ".join(libraries), **variables}
        return self.start("env", *(f"{name}={value}" for name, value in settings.items()), *command)

    def hold(self, *ways, **options):
        """Without stacks, which are slow for millions of blocks where the walker is generic."""
        return self.launch(HOLDER, *ways, NMT_LEVEL="summary", **options)[1]

    def split(self, pid, refuse=None):
        mock = {"LD_PRELOAD": os.environ["REFUSALS"], "REFUSE": refuse} if refuse else {}
        split = json.loads(self.nmt("rss", pid, "-f", "json", env={**self.env, **mock}).stdout)
        self.assertEqual(sum(split[f"{part}_bytes"] for part in PARTS), split["resident_bytes"])
        return split

    def assert_near(self, measured, truth, what="", share=0.02):
        self.assertAlmostEqual(measured, truth, delta=truth * share, msg=what)
