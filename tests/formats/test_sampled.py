"""The sampled level, as a user meets it: exact totals, marked estimates, and changes of level."""

import gzip
import json
import signal

from driver import NMT
from fixtures import DOCS, FormatsTest, needs

CRUMBS_BYTES = 50_000_000


class Sampled(FormatsTest):
    def record(self, *actions):
        self.nmt("run", "--level", "Sampled", "-o", "r", self.build(), *actions)
        return "r"

    def json(self, *arguments):
        return json.loads(self.nmt("report", *arguments, "-f", "json").stdout)

    def test_totals_and_regions_are_exact_and_estimates_have_errors(self):
        report = self.json(self.record("crumbs", "large", "arena"), "--view", "function")
        self.assertEqual(report["totals"]["live_bytes"], CRUMBS_BYTES + 80_000_000)
        self.assertEqual((report["process"]["level"], report["process"]["sample_bytes"]),
                         ("sampled", 512 << 10))
        rows = {row["name"]: row for row in report["rows"]}
        self.assertEqual(rows["reserve_arena"]["reserved_bytes"], 1 << 30)
        self.assertEqual((rows["take_large"]["live_bytes"],
                          rows["take_large"]["error"]["live_bytes"]), (80_000_000, 0))
        error = rows["take_crumbs"]["error"]["live_bytes"]
        self.assertAlmostEqual(error, 10_000_000, delta=3_500_000)
        self.assertAlmostEqual(rows["take_crumbs"]["live_bytes"], CRUMBS_BYTES, delta=3 * error)

    def test_every_format_marks_the_estimates(self):
        recording = self.record("crumbs")
        for view in "overview", "stack", "function", "library":
            text = self.nmt("report", recording, "--view", view).stdout
            self.assertIn("+/-", text)
            self.assertIn("estimates", text)
        self.assertIn("estimates", self.nmt("report", recording, "-f", "folded").stderr)
        self.assertIn("estimates", self.nmt("report", recording, "-f", "html").stdout)
        self.assertIn("estimates", " ".join(self.json(recording)["notes"]))
        metrics = self.nmt("report", recording, "-f", "prometheus", "--view", "function").stdout
        self.assertIn('flag="sampled"} 1', metrics)
        self.assertRegex(metrics, "HELP nmt_function_live_bytes .*estimate")
        self.nmt("report", recording, "-f", "pprof", "-o", "p.pb.gz")
        self.assertIn(b"estimates", gzip.decompress((self.folder / "p.pb.gz").read_bytes()))
        self.assertNotIn("+/-", self.nmt("report", recording, "--view", "category").stdout)

    @needs("jsonschema")
    def test_json_follows_the_schema(self):
        recording = self.record("crumbs")
        for view in "stack", "function":
            self.nmt("report", recording, "-f", "json", "--view", view, "-o", "r.json")
            self.call("jsonschema", "--instance", "r.json", DOCS / "report.schema.json")

    def test_a_bad_sample_size_is_refused(self):
        self.env["NMT_SAMPLE"] = "0"
        self.refused("NMT_SAMPLE", "run", "true")

    def raise_and_lower(self, actor, pid):
        actor.send_signal(signal.SIGSTOP)
        self.assertIn("was at sampled", self.nmt("attach", "--level", "detail", pid).stderr)
        self.assertEqual(self.json(pid)["process"]["level"], "detail")
        actor.send_signal(signal.SIGCONT)
        self.advance(actor)
        self.assertEqual(self.under("take_one_crumb", pid), 7)
        self.assertIn("+/-", self.nmt("report", pid).stdout)
        self.nmt("attach", "--level", "summary", pid)
        self.advance(actor)
        self.assertEqual(self.under("take_large", pid), 0)
        self.assertEqual(self.json(pid)["totals"]["live_bytes"], CRUMBS_BYTES + 7 + 80_000_000)

    def test_attach_raises_and_lowers_the_level(self):
        self.env["NMT_LEVEL"] = "sampled"
        actions = "crumbs", "wait", "crumb", "wait", "large", "wait"
        for publishes in "1", "0":
            with self.subTest(publishes=publishes):
                self.env["NMT_PUBLISH"] = publishes
                self.raise_and_lower(*self.start(self.build(), *actions, preloaded=True))
        self.env["NMT_PUBLISH"] = "1"
        _, pid = self.start(NMT, "run", "-o", "r", self.build(), "wait")
        self.nmt("attach", "--level", "detail", pid)
        self.assertEqual(self.json(pid)["process"]["level"], "detail")
