"""Scopes, budgets and thread names under `nmt run`."""
import json
import re
import tempfile
import unittest

from test_programs import BUILD, HERE, run

NMT = BUILD / "bin/nmt"


class Preloaded(unittest.TestCase):
    def record(self, *command, **variables):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        self.recording = f"{folder}/run.nmt"
        return run(NMT, "run", "-o", self.recording, "--", *command, NMT_DIR=folder, **variables)

    def report(self):
        return json.loads(run(NMT, "report", self.recording, "--format", "json").stdout)

    def test_a_limit_holds_a_program_that_knows_nothing_of_it(self):
        self.assertEqual(self.record(HERE / "api-plain").stdout, "100 100 100 no error\n")
        self.assertEqual(self.record(HERE / "api-plain", NMT_LIMIT="10.5 MiB").stdout,
                         "10 10 10 ENOMEM\n")
        self.assertIn("refused 3 requests", run(NMT, "report", self.recording).stdout)

    def test_a_scope_takes_malloc_and_a_pool_inside_it_counts_once(self):
        self.record(HERE / "api-linked", "scope")
        library, = [row for row in self.report()["categories"] if row["path"] == "library"]
        self.assertEqual((library["live_bytes"], library["arena_bytes"]), (5000, 300))

    def test_threads_show_under_their_last_names(self):
        self.record(HERE / "api-linked", "rename")
        self.assertCountEqual([thread["name"] for thread in self.report()["threads"]],
                              ["ended", "still running", "main, renamed"])

    def test_open_queries_show_and_closed_ones_pass_to_the_parent(self):
        for level in "summary", "detail":
            self.record(HERE / "api-engine", "queries", NMT_LEVEL=level)
            report = self.report()
            found = [(re.sub(r"\d+", "N", row["path"]), row["live_bytes"], row["committed_bytes"])
                     for row in report["categories"] if row["path"].startswith("tenant")]
            self.assertCountEqual(found, [("tenant", 6000, 6 << 20),
                                          ("tenant/query #N", 1000, 1 << 20),
                                          ("tenant/query #N", 2000, 2 << 20)])
            self.assertIn("closed categories in tenant refused 1 request", str(report))
            folded = run(NMT, "report", self.recording, "--format", "folded").stdout
            self.assertEqual(sum(int(line.split()[-1]) for line in folded.splitlines()),
                             report["categories"][0]["live_bytes"])

    def test_a_pools_budget_holds_where_its_slab_is_counted(self):
        self.assertEqual(run(HERE / "api-engine", "slab").stdout, "4\n")
        self.assertEqual(self.record(HERE / "api-engine", "slab").stdout, "4\n")

    def test_racing_remaps_stay_within_a_budget(self):
        self.assertRegex(self.record(HERE / "api-engine", "remaps").stdout,
                         "^(48|64) MiB, one, raced, whole\n")

    def test_an_own_allocator_counts_once(self):
        self.assertEqual(self.record(HERE / "api-engine", "allocator").stdout, "1048677 0\n")

    def test_an_unmap_that_fails_frees_no_budget(self):
        self.assertEqual(self.record(HERE / "api-engine", "failures").stdout, "0 1\n")
