"""nmt rss and nmt map, on subject.c."""

import json
import os
import re
from pathlib import Path

from fixtures import MIB, FormatsTest

PARTS = ("live_heap", "allocator", "regions", "thread_stacks", "files", "nmt", "remainder")


class Resident(FormatsTest):
    def assert_near(self, bytes, mebibytes):
        self.assertAlmostEqual(bytes / MIB, mebibytes, delta=mebibytes * 0.05)

    def split(self, *arguments):
        self.pid = self.subject(*arguments)[1]
        return json.loads(self.nmt("rss", self.pid, "--format", "json").stdout)

    def test_each_part_is_within_five_percent(self):
        split = self.split()
        self.assert_near(split["live_heap_bytes"], 4)
        self.assert_near(split["allocator_bytes"], 60)
        self.assert_near(split["regions"]["reserve_pool < main"], 32)
        self.assert_near(split["thread_stacks_bytes"], 16)
        self.assert_near(split["files"][str(self.folder.resolve() / "mapped.dat")], 16)
        self.assertLess(split["remainder_bytes"], MIB)
        self.assertEqual(sum(split[f"{part}_bytes"] for part in PARTS), split["resident_bytes"])
        rollup = Path(f"/proc/{self.pid}/smaps_rollup").read_text()
        self.assert_near(split["resident_bytes"], int(re.search(r"Rss: *(\d+)", rollup)[1]) / 1024)

    def test_large_blocks_and_merged_mappings(self):
        split = self.split("large")
        self.assert_near(split["allocator_bytes"], 60)
        self.assert_near(split["regions_bytes"], 32 + 8)
        self.assert_near(split["files"][str(Path(os.environ["SUBJECT"]).resolve())], 8)
        self.assertLess(split["remainder_bytes"], MIB)
        self.assertIn("of live heap is not resident", self.nmt("rss", self.pid).stdout)

    def test_map_labels_every_mapping(self):
        pid = self.subject()[1]
        pieces = json.loads(self.nmt("map", pid, "--format", "json").stdout)["mappings"]
        starts = re.findall(r"^\w+", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE)
        self.assertLessEqual({int(start, 16) for start in starts},
                             {int(piece["base"], 16) for piece in pieces})
        text = self.nmt("map", pid).stdout
        self.assertRegex(text, r"rw-p +64.0 MiB +3\d.\d MiB +reserve_pool < main")
        self.assertRegex(text, r"---p +960.0 MiB +0 B +reserve_pool < main")
        self.assertEqual(len(re.findall(r"8.0 MiB +[4-6].\d MiB +thread stack", text)), 4)

    def test_only_running_processes_have_any(self):
        for command in ("rss", "map"):
            self.refused("not a running process", command, self.recording("after"))
