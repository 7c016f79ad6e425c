"""The note on a process that holds far more than nmt can attribute."""

import json
import re

from driver import PRELOAD
from support import HOLDER, JEMALLOC, ResidentTest


class Unseen(ResidentTest):
    def unseen_mebibytes(self, pid, *options):
        notes = json.loads(self.nmt("report", pid, "-f", "json", *options).stdout)["notes"]
        found = re.search(rf"at least ([\d.]+) MiB of .* is in no figure.*`nmt rss {pid}`",
                          " ".join(notes))
        return found and float(found[1])

    def test_unseen_memory_is_noted_with_a_lower_bound(self):
        for ways, truth in ((["raw_mapping"], 150), (["raw_break"], 100),
                            (["static_data", "raw_mapping"], 150), (["raw_mapping", "child"], 150)):
            pid = self.hold(*ways)
            for options in ([], ["--summary"]):
                with self.subTest(ways=ways, options=options):
                    self.assertTrue(truth - 16 < self.unseen_mebibytes(pid, *options) <= truth)

    def test_an_untouched_block_does_not_hide_it(self):
        pid = self.hold("untouched_block", "raw_mapping")
        self.assertTrue(75 < self.unseen_mebibytes(pid, "--summary") <= 150)

    def test_reporting_it_as_the_note_says_ends_the_note(self):
        self.assertIsNone(self.unseen_mebibytes(self.hold("reported_mapping")))

    def test_ordinary_memory_raises_no_alarm(self):
        for libraries in ([PRELOAD], [PRELOAD, JEMALLOC]):
            for ways in ([], ["untouched_block"], ["static_data"], ["segment"], ["mapping"],
                         ["tiny_blocks"], ["arenas"], ["aligned_blocks"], ["own_break"],
                         ["tiny_blocks", "arenas", "child"]):
                with self.subTest(ways=ways, libraries=libraries):
                    process, pid = self.launch(HOLDER, *ways, libraries=libraries,
                                               NMT_LEVEL="summary")
                    self.assertIsNone(self.unseen_mebibytes(pid, "--summary"))
                    process.stdin.close()
