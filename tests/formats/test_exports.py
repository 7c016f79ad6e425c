"""JSON, pprof and Prometheus text, read by the real tools, and hostile names in every format."""

import json
import re

from fixtures import DOCS, MIB, VIEWS, FormatsTest, needs

HOSTILE_NAMES = 13


class Json(FormatsTest):
    def test_figures_and_stacks(self):
        report = json.loads(self.report("after", "json", "--detail"))
        self.assertEqual(report["totals"]["live_bytes"], 71 * MIB)
        self.assertEqual(sum(site["live_bytes"] for site in report["sites"]), 71 * MIB)
        self.assertEqual(
            [report["frames"][frame]["function"] for frame in report["sites"][0]["stack"]],
            ["cache_fill", "lookup", "serve", "main"],
        )
        self.assertEqual([region["committed"] for region in report["regions"]], [True, False])
        self.assertEqual(len(report["growth"][0]["bytes"]), len(report["timeline"]))

    def test_diff(self):
        rows = json.loads(self.diff("json", "--view", "function"))["rows"]
        self.assertEqual(
            [(row["name"], row["live_bytes"], row.get("fate")) for row in rows],
            [("cache_fill", 40 * MIB, None), ("new_session", MIB, "new"),
             ("warm_up", -MIB, "gone")],
        )

    @needs("jsonschema")
    def test_every_kind_of_report_follows_the_schema(self):
        reports = [self.diff("json"), self.report("hostile", "json", "--detail")]
        reports += [self.report("after", "json", "--detail", "--view", view) for view in VIEWS]
        reports.append(self.nmt("report", self.subject()[1], "-f", "json", "--detail").stdout)
        instances = []
        for number, report in enumerate(reports):
            (self.folder / f"{number}.json").write_text(report)
            instances += ["--instance", f"{number}.json"]
        self.call("jsonschema", *instances, DOCS / "report.schema.json")

    def test_names_survive(self):
        paths = {row["path"] for row in json.loads(self.report("hostile", "json"))["categories"]}
        self.assertLessEqual({"two\nlines\r", "say \"hi\" \\ 'there'", "café 日"}, paths)


class Blame(FormatsTest):
    def test_every_format_obeys_skip(self):
        skips = ["--skip", "cache_fill", "--skip", "look*"]
        report = json.loads(self.report("after", "json", *skips))
        site = report["sites"][0]
        self.assertEqual(report["frames"][site["stack"][site["wrappers"]]]["function"], "serve")
        rows = json.loads(self.report("after", "json", "--view", "function", *skips))["rows"]
        self.assertEqual((rows[0]["name"], rows[0]["live_bytes"]), ("serve", 60 * MIB))
        self.assertIn(f'function="serve"}} {60 * MIB}',
                      self.report("after", "prometheus", "--view", "function", *skips))
        self.assertIn("serve (via lookup)", self.report("after", "text", *skips))
        self.assertIn("serve (via lookup)", self.diff("text", *skips))


@needs("go")
class Pprof(FormatsTest):
    def total(self, *arguments):
        return int(re.search(r"of (\d+)B? total", self.pprof("-top", *arguments, "p.pb.gz"))[1])

    def test_the_four_heap_types(self):
        self.report("1000", "pprof", "-o", "p.pb.gz")
        totals = json.loads(self.report("1000", "json", "--summary"))["totals"]
        self.assertEqual(self.total(), totals["live_bytes"])
        for kind, key in (("alloc_space", "total_bytes"), ("alloc_objects", "total_blocks"),
                          ("inuse_objects", "live_blocks")):
            self.assertEqual(self.total(f"-sample_index={kind}"), totals[key])

    def test_stacks_labels_and_further_metrics(self):
        self.report("after", "pprof", "-o", "p.pb.gz", "--metric", "committed")
        self.assertEqual(self.total(), 32 * MIB)
        traces = self.pprof("-traces", "-inuse_space", "-tagfocus=category=db/cache", "p.pb.gz")
        self.assertRegex(traces, rf"{60 * MIB}B\s+cache_fill\s+lookup\s+serve\s+main\s")
        self.assertNotIn("accept_client", traces)

    def test_diff_and_views(self):
        self.diff("pprof", "-o", "p.pb.gz", "--view", "function")
        self.assertRegex(self.pprof("-top", "p.pb.gz"), rf"-{MIB}B .* warm_up")

    def test_hostile_names(self):
        self.report("hostile", "pprof", "-o", "p.pb.gz")
        self.assertEqual(self.total(), HOSTILE_NAMES * 1000)
        self.assertNotIn("\033", self.pprof("-raw", "p.pb.gz"))


class Prometheus(FormatsTest):
    def series(self, text, name):
        return dict(re.findall(rf"^{name}(\{{.*\}}) (-?\d+)$", text, re.MULTILINE))

    def test_rows_are_bounded_and_add_up(self):
        text = self.report("1000", "prometheus", "--view", "function")
        rows = self.series(text, "nmt_function_live_bytes")
        self.assertEqual(len(rows), 51)
        self.assertEqual(
            self.series(text, "nmt_live_bytes"),
            {'{pid="42",program="app"}': str(sum(map(int, rows.values())))},
        )

    def test_no_counter_sums_what_a_row_can_leave(self):
        text = self.report("1000", "prometheus", "--view", "function")
        rows = self.series(text, "nmt_function_allocated_bytes_total")
        self.assertEqual((len(rows), [row for row in rows if "(other)" in row]), (50, []))

    def test_names_that_share_a_label_share_a_series(self):
        rows = self.series(self.report("hostile", "prometheus"), "nmt_category_live_bytes")
        self.assertEqual(sum(map(int, rows.values())), HOSTILE_NAMES * 1000)

    @needs("promtool")
    def test_promtool_finds_no_fault(self):
        texts = [self.report("after", "prometheus"), self.diff("prometheus")]
        texts += [self.report("hostile", "prometheus", "--view", view) for view in VIEWS]
        for text in texts:
            self.call("promtool", "check", "metrics", input=text)


class Terminal(FormatsTest):
    def test_hostile_names_cannot_reach_it(self):
        recording = self.recording("hostile")
        for options in (["--detail"], ["--summary"], *(["--view", view] for view in VIEWS)):
            for format in ("text", "folded"):
                result = self.nmt("report", recording, "--format", format, *options)
                text = result.stdout + result.stderr
                self.assertNotRegex(text, "[\0-\t\v-\x1f\x7f-\x9f\u202e\ufffd]|(?m:^lines)")

    def test_hostile_names_are_one_folded_frame_each(self):
        stacks = self.stacks(self.recording("hostile"))
        self.assertEqual([(len(frames), value) for frames, value in stacks],
                         [(1, 1000)] * HOSTILE_NAMES)

    def test_detail_has_mappings_threads_and_growth(self):
        text = " ".join(self.report("after", "text", "--detail").split())
        for part in ("1.00 GiB reserved, 32.0 MiB committed", "2 16.0 MiB start_workers < main",
                     "worker (43)", "grow steadily 60.0 MiB 1.0 MiB cache_fill",
                     "32.0 MiB committed [db/pages] open_pool < main; committed by grow_pool"):
            self.assertIn(part, text)
