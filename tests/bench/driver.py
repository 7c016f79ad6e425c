"""The harness's arithmetic, scheduling and messages, on samples whose answers are known."""
import contextlib
import io
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import compare, document, schedule, targets
from harness.estimate import Estimate
from harness.jobs import SOURCE, Cadence, Job, Sample
from harness.process import Failure
from harness.results import Key, Results
from harness.trackers import Missing


def results_of(suite, metric, table, threads=0):
    """table maps (case, tracker) to one value for each round."""
    results = Results({"cores": "2"})
    for (case, tracker), values in table.items():
        for number, value in enumerate(values):
            results.record(Key(suite, case, tracker, metric, threads), number, value)
    return results


def finding(results, measure):
    [target] = [each for each in targets.TARGETS if each.measure.startswith(measure)]
    figure, basis = target.find(results)
    return round(figure.value, 2), target.verdict(figure), basis


class Statistics(unittest.TestCase):
    def test_drift_and_one_outlier_cancel(self):
        results = results_of("s", "ns", {
            ("c", "untracked"): [10, 20, 30, 40, 50],
            ("c", "summary"): [15, 25, 900, 45, 55],
        })
        self.assertEqual(results.added(Key("s", "c", "summary", "ns")), Estimate(5, 5, 5))

    def test_a_profiler_is_measured_against_its_own_allocator(self):
        results = results_of("s", "ns", {
            ("c", "untracked"): [100], ("c", "jemalloc"): [50], ("c", "jemalloc-exact"): [150],
        })
        self.assertEqual(results.ratio(Key("s", "c", "jemalloc-exact", "ns")).value, 3)


class Targets(unittest.TestCase):
    def test_programs_beside_heaptrack(self):
        results = results_of("programs", "cpu_ms", {
            ("a", "untracked"): [100], ("a", "detail"): [150], ("a", "heaptrack"): [200],
            ("b", "untracked"): [10], ("b", "detail"): [11], ("b", "heaptrack"): [42],
        })
        self.assertEqual(finding(results, "Workloads: CPU added")[:2], (8, "MISSED"))
        self.assertEqual(finding(results, "Workloads: the same, worst"), (2, "MISSED", "a"))

    def test_a_cost_lost_in_the_noise_wins_no_huge_ratio(self):
        results = results_of("programs", "cpu_ms", {
            ("a", "untracked"): [100], ("a", "detail"): [99], ("a", "heaptrack"): [102],
        })
        self.assertEqual(finding(results, "Workloads: CPU added")[:2], (2, "MISSED"))

    def test_the_memory_limit_counts_stacks(self):
        results = results_of("programs", "peak_mib", {
            ("a", "untracked"): [100], ("a", "detail"): [110],
        })
        results.record(Key("programs", "a end to end", "detail", "stacks"), 0, 4096)
        self.assertEqual(finding(results, "Workloads: RSS"), (50, "met", "a: 10 MiB of 20"))

    def test_memory_for_each_stack_goes_by_programs_with_many(self):
        results = results_of("programs", "peak_mib", {
            ("few", "summary"): [10], ("few", "detail"): [12],
            ("many", "summary"): [100], ("many", "detail"): [110],
        })
        results.record(Key("programs", "few end to end", "detail", "sites"), 0, 100)
        results.record(Key("programs", "many end to end", "detail", "sites"), 0, 2**17)
        self.assertEqual(finding(results, "Memory for each"), (80, "met", "many: 131,072 stacks"))

    def test_a_spread_across_the_target_is_said(self):
        results = results_of("process", "wall_ms", {
            ("start-up", "untracked"): [1, 1, 1], ("start-up", "detail"): [1.5, 1.9, 2.5],
        })
        self.assertEqual(finding(results, "Start-up")[:2], (0.9, "met, within noise"))

    def test_what_was_not_measured_is_named(self):
        table = targets.table(Results(), name_gaps=True)
        self.assertEqual(table.count("not measured"), len(targets.TARGETS))


class Rounds(unittest.TestCase):
    def run_jobs(self, cadences, selection=schedule.Selection(None, None, False)):
        calls = []

        def measure(tracker):
            calls.append(tracker)
            if tracker == "heaptrack":
                raise Missing("no heaptrack")
            if tracker == "off":
                raise Failure("it crashed")
            return [Sample("ns", 1)]

        jobs = [Job("c", tracker, cadence, measure) for tracker, cadence in cadences.items()]
        results = Results()
        with contextlib.redirect_stderr(io.StringIO()):
            schedule.run(list(schedule.plan("s", jobs, selection)), 7, results)
        return calls, results

    def test_rounds_interleave_in_changing_order(self):
        calls, _ = self.run_jobs(dict.fromkeys(("untracked", "detail"), Cadence.EVERY_ROUND))
        self.assertEqual(set(zip(calls[::2], calls[1::2])),
                         {("untracked", "detail"), ("detail", "untracked")})

    def test_a_baseline_runs_whenever_its_tracker_does(self):
        _, results = self.run_jobs({"jemalloc": Cadence.ON_REQUEST, "tcmalloc": Cadence.ON_REQUEST,
                                    "jemalloc-exact": Cadence.EVERY_THIRD})
        self.assertEqual({key.tracker: list(rounds) for key, rounds in results.samples.items()},
                         {"jemalloc": [0, 3, 6], "jemalloc-exact": [0, 3, 6]})

    def test_what_is_named_runs_in_every_round(self):
        calls, _ = self.run_jobs(dict.fromkeys(("floor", "detail"), Cadence.ON_REQUEST),
                                 schedule.Selection(re.compile("c"), ("floor",), False))
        self.assertEqual(calls, ["floor"] * 7)

    def test_missing_and_failed_jobs_are_named_once(self):
        _, results = self.run_jobs(dict.fromkeys(("heaptrack", "off"), Cadence.EVERY_ROUND))
        self.assertEqual(results.missing, ["no heaptrack"])
        self.assertEqual(results.failures, ["s c under off: it crashed"])


class Files(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def test_results_survive_their_file(self):
        results = results_of("s", "ns", {("c", "detail"): [1.5, 2]}, threads=4)
        results.save(self.folder / "run.json")
        self.assertEqual(Results.load(self.folder / "run.json"), results)

    def test_comparison_shows_real_changes_only(self):
        old = results_of("s", "ns", {
            ("drift", "untracked"): [10] * 3, ("drift", "detail"): [20] * 3,
            ("noisy", "detail"): [10, 20, 40], ("slower", "detail"): [10, 10, 11],
        })
        new = results_of("s", "ns", {
            ("drift", "untracked"): [30] * 3, ("drift", "detail"): [40] * 3,
            ("noisy", "detail"): [10, 30, 40], ("slower", "detail"): [15, 15, 16],
        })
        report = compare.report(old, new)
        self.assertRegex(report, r"slower .* \+50%")
        self.assertIn("1 of 3 figures changed", report)

    def test_docs_keep_their_prose(self):
        results = results_of("pairs", "cpu_ns", {
            ("hot_site/malloc", "untracked"): [10], ("hot_site/malloc", "summary"): [17],
        }, threads=1)
        results.record(Key("pairs", "hot_site/malloc", "summary", "per_second", 1), 0, 6e7)
        page = self.folder / "performance.md"
        page.write_text("before\n<!-- figures -->\nstale\n<!-- end of figures -->\nafter\n")
        document.update_docs(results, page)
        self.assertRegex(page.read_text(), r"(?s)^before\n.*summary +\| +\+7 \|.*after\n$")
        self.assertNotIn("stale", page.read_text())
        self.assertIn("nmt, summary", page.with_suffix(".svg").read_text())

    def test_bad_input_is_named(self):
        foreign = self.folder / "foreign.json"
        foreign.write_text("[1, 2]")
        for arguments, cause in (
            (["--suite", "pears"], "'pears' is not one of"),
            (["--threads", "1,0"], "'0' is not a number"),
            (["--case", "("], "unterminated"),
            (["--json", self.folder / "absent/run.json"], "cannot write"),
            (["--from", foreign], "not a result file"),
            (["--compare", self.folder / "absent", foreign], "No such file"),
            (["--build", self.folder], "-DNMT_BENCH=ON"),
        ):
            with self.subTest(arguments):
                ran = subprocess.run([SOURCE / "run", *arguments], capture_output=True, text=True)
                self.assertEqual(ran.returncode, 2)
                self.assertEqual(len(ran.stderr.splitlines()), 1, ran.stderr)
                self.assertIn(cause, ran.stderr)
