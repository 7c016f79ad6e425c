"""The parts of nmt rss against the truth, on a fragmented heap with untouched blocks."""

import os
import re
import unittest
from pathlib import Path

from driver import PRELOAD
from support import JEMALLOC, MIB, ResidentTest, kernel_bytes

FRAGMENTED = str(Path(os.environ["FRAGMENTED"]).resolve())
KERNEL = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))


def cached_bytes(pid):
    """Of files other than nmt's. It differs from run to run, by where they are loaded."""
    entries = re.findall(r"^\w+-.* (/.*)\n(?:.*\n)*?Rss: *(\d+)(?:.*\n)*?Anonymous: *(\d+)",
                         Path(f"/proc/{pid}/smaps").read_text(), re.MULTILINE)
    return sum(int(resident) - int(anonymous) for path, resident, anonymous in entries
               if not re.search(r"/libnmt[^/]*$|\.ledger$|^/SYSV", path)) * 1024


@unittest.skipIf(os.sysconf("SC_PAGESIZE") > 4096, "the truths are known for pages of 4 KiB")
class Parts(ResidentTest):
    def fragment(self, *libraries, **variables):
        process, pid = self.launch(FRAGMENTED, libraries=libraries, **variables,
                                   MALLOC_CONF="dirty_decay_ms:-1")
        return pid, *map(int, process.stdout.readline().split())

    def check(self, *allocator, refuse=None):
        """The truth is what the program knows, and what the kernel says of an untracked twin."""
        twin, _, heap = self.fragment(*allocator)
        pid, live, _ = self.fragment(PRELOAD, *allocator)
        split = self.split(pid, refuse)
        truths = {
            "resident": kernel_bytes(pid, "Rss"),
            "live_heap": live,
            "allocator": heap - live,
            "regions": (32 + 24) * MIB,
            "thread_stacks": 24 * MIB,
            "files": 44 * MIB + cached_bytes(pid),
            "static_data": 44 * MIB,
            "nmt": (kernel_bytes(pid, "Rss") - cached_bytes(pid)
                    - kernel_bytes(twin, "Rss") + cached_bytes(twin)),
            "remainder": 20 * MIB,
        }
        for part, truth in truths.items():
            print(f"{part}: {split[f'{part}_bytes'] / truth - 1:+.2%} of {truth / MIB:.1f} MiB")
            with self.subTest(part):
                self.assert_near(split[f"{part}_bytes"], truth)
        self.assertGreater(split["heap"]["absent_bytes"], 350 * MIB)
        stack, pinned = next(iter(split["heap"]["pinned"].items()))
        self.assertRegex(stack, "keep_survivor < burst")
        self.assertGreater(pinned, 0.95 * split["heap"]["pinned_bytes"])
        self.assert_near(pinned, 48 * MIB, share=0.1)

    def test_over_glibc(self):
        self.check()

    def test_over_jemalloc(self):
        self.check(JEMALLOC)

    def test_on_a_kernel_that_cannot_scan(self):
        self.check(refuse="scan")

    def test_text_names_what_pins_pages(self):
        text = self.nmt("rss", self.fragment(PRELOAD)[0]).stdout
        self.assertRegex(text, r"Pinned .*\n *4\d.\d MiB +\S+ +.*keep_survivor < burst")
        self.assertRegex(text, r"44.0 MiB +static data .*resident-fragmented")

    def test_every_level_measures_alike(self):
        for level in ("summary", "sampled"):
            pid, live, _ = self.fragment(PRELOAD, NMT_LEVEL=level, NMT_SAMPLE="4K")
            split = self.split(pid)
            self.assert_near(split["live_heap_bytes"], live, level)
            name, pinned = next(iter(split["heap"]["pinned"].items()))
            self.assertIn("keep_survivor" if level == "sampled" else "no stack", name)
            self.assert_near(pinned, split["heap"]["pinned_bytes"], level, share=0.25)

    def test_reading_leaves_the_process_as_it_was(self):
        pid = self.fragment(PRELOAD)[0]

        def present_pages():
            """Unlike the resident figure, these include the zero page."""
            with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
                for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
                    start, end = (int(word, 16) // os.sysconf("SC_PAGESIZE")
                                  for word in line.split()[0].split("-"))
                    entries = os.pread(pagemap.fileno(), 8 * (end - start), 8 * start)
                    yield line, sum(entry >> 63 for entry in memoryview(entries).cast("Q"))

        before = list(present_pages())
        self.assertIsNotNone(self.split(pid)["heap"])
        self.assertEqual(list(present_pages()), before)

    def test_an_untracked_process_gets_the_kernels_split(self):
        pid, _, heap = self.fragment()
        for refuse in (None, "memory"):
            split = self.split(pid, refuse)
            self.assertEqual((split["tracked"], split["live_heap_bytes"], split["nmt_bytes"]),
                             (False, 0, 0))
            self.assert_near(split["allocator_bytes"], heap - 10 * MIB)  # less a large block
            self.assert_near(split["regions_bytes"], 24 * MIB)
            # An older kernel may have merged the mappings of 10 and 20 MiB with a thread's stack.
            merged = max(split["thread_stacks_bytes"] - 24 * MIB, 0) if KERNEL < (6, 7) else 0
            self.assertLess(merged, (10 + 20 + 1) * MIB)
            self.assert_near(split["remainder_bytes"] + merged, (10 + 32 + 20) * MIB)
            self.assert_near(split["thread_stacks_bytes"] - merged, 24 * MIB)
            self.assert_near(split["static_data"][FRAGMENTED], 44 * MIB)
        for command in ("rss", "map"):
            self.assertIn("running, not tracked", self.nmt(command, pid).stdout)
