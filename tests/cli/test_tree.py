"""--tree and cgroups: what is inherited or shared counts once."""

import json
import os
import random
import signal
from pathlib import Path

from driver import NMT, CliTest, children_of, state_of

MB = 1 << 20
SLACK = 16 << 10  # the program's own small blocks


def pss_of(pid):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024


def family_of(pid):
    return [pid, *(each for child in children_of(pid) for each in family_of(child))]


class TreeTest(CliTest):
    def setUp(self):
        super().setUp()
        self.forker = self.build(source="forker.c", name="forker")

    def grow(self, script, level="detail", before=()):
        self.env["NMT_LEVEL"] = level
        self.process, pid = self.start(*before, self.forker, *script.split(), preloaded=True)
        return pid

    def tree(self, *arguments, command="report"):
        return json.loads(self.nmt(command, "--tree", *arguments, "--format", "json").stdout)

    def assertAbout(self, value, wanted):
        self.assertTrue(wanted <= value < wanted + SLACK, f"{value} is not {wanted}")


class Counting(TreeTest):
    def test_a_block_counts_once_at_every_level(self):
        script = "a 8000000 b 100000 [ a 300000 ] [ free 0 a 5000000 ] [ ] [ free 1 [ b 40000 ] ]"
        for level in "summary", "sampled", "detail":
            pid = self.grow(script, level)
            for options in ["--summary"], []:
                with self.subTest(level=level, options=options):
                    report = self.tree(pid, *options)
                    self.assertAbout(report["totals"]["live_bytes"], 13_440_000)
                    self.assertAbout(report["totals"]["total_bytes"], 13_440_000)
                    self.assertAbout(report["totals"]["peak_bytes"], 13_440_000)
                    rows = report["processes"]
                    self.assertEqual([row["pid"] for row in rows], family_of(pid))
                    self.assertEqual([row["live_bytes"] for row in rows[1:]],
                                     [300_000, 5_000_000, 0, 0, 40_000])
                    self.assertAbout(rows[2]["inherited_bytes"], 100_000)

    def test_stacks_merge_and_add_up(self):
        pid = self.grow("a 1000000 [ a 20000 b 300 ] [ a 20000 b 300 ]")
        stacks = self.stacks("--tree", pid)
        self.assertEqual([value for stack, value in stacks if "take_a" in stack], [1_040_000])
        self.assertEqual([value for stack, value in stacks if "take_b" in stack], [600])
        self.assertEqual(sum(value for _, value in stacks), self.tree(pid)["totals"]["live_bytes"])

    def test_what_only_the_children_still_hold_counts_once(self):
        pid = self.grow("a 4000000 [ b 1 ] [ b 1 ] [ ] free 0 b 9000000")
        self.assertEqual(self.under("take_a", "--tree", pid), 4_000_000)
        self.assertAbout(self.tree(pid)["totals"]["live_bytes"], 13_000_002)

    def test_a_subtree_counts_what_its_root_inherited(self):
        pid = self.grow("a 4000000 [ b 50000 [ b 7 ] [ b 7 ] ] [ b 600000 ]")
        report = self.tree(children_of(pid)[0])
        self.assertAbout(report["totals"]["live_bytes"], 4_050_014)
        self.assertEqual(len(report["processes"]), 3)

    def test_random_trees_against_a_model(self):
        def script_of(rng, inherited, depth):
            """Returns the words, and the bytes that each process holds of its own."""
            words, blocks, own, rows = [], list(inherited), {}, []
            for _ in range(rng.randrange(1, 9)):
                choice = rng.random()
                live = [index for index, size in enumerate(blocks) if size]
                if choice < 0.25 and depth < 10:
                    inner, inner_rows = script_of(rng, blocks, depth + 3)
                    words += ["[", *inner, "]"]
                    rows += inner_rows
                elif choice < 0.55 and live:
                    index = rng.choice(live)
                    # A child's claim on what its parent frees has a test of its own.
                    if index < len(inherited) or not rows:
                        words += ["free", str(index)]
                        blocks[index] = 0
                        own.pop(index, None)
                else:
                    own[len(blocks)] = rng.choice([24, 300, 5000, 70000, 300000])
                    blocks.append(own[len(blocks)])
                    words += [rng.choice("ab"), str(blocks[-1])]
            return words, [sum(own.values()), *rows]

        forks = 0
        for seed in range(12):
            words, rows = script_of(random.Random(seed), [], 0)
            forks += len(rows) - 1
            pid = self.grow(" ".join(words), ["summary", "detail", "sampled"][seed % 3])
            with self.subTest(seed=seed):
                found = {row["pid"]: row["live_bytes"] for row in self.tree(pid)["processes"]}
                self.assertEqual([found[each] for each in family_of(pid)][1:], rows[1:])
            self.process.stdin.close()
        self.assertGreater(forks, 20)

    def test_a_long_line_of_forks(self):
        pid = self.grow("a 1000000 " + "[ b 100 " * 20 + "] " * 20, "summary")
        self.assertAbout(self.tree(pid)["totals"]["live_bytes"], 1_002_000)

    def test_mappings_count_once(self):
        (self.folder / "segment").write_bytes(bytes(3 * MB))
        script = (f"anon {16 * MB} map {4 * MB} reserve {64 * MB} "
                  f"[ map {MB} commit 0 {2 * MB} ] [ map {MB} commit 0 {2 * MB} file segment ] "
                  "[ exec file segment ] [ unmap ] [ ]")
        for level in "summary", "detail":
            pid = self.grow(script, level)
            self.nmt("save", "--tree", pid, "-o", "tree.nmt")
            for target in [pid], [pid, "--summary"], ["tree.nmt"], ["tree.nmt", "-p", pid]:
                with self.subTest(level=level, target=target):
                    totals = self.tree(*target)["totals"]
                    self.assertEqual(totals["committed_bytes"], (16 + 4 + 2 + 4 + 3) * MB)
                    self.assertEqual(totals["reserved_bytes"], (16 + 4 + 64 + 2 + 3) * MB)
            stacks = self.stacks("--tree", pid, "--metric", "committed")
            self.assertEqual(sum(value for _, value in stacks), 29 * MB)

    def test_categories_merge(self):
        script = (f"scope db/cache a 5000 map {MB} scope db b 300 open query b 40 "
                  "[ b 2 scope db/cache free 0 a 7000 ] [ b 2 free 3 scope net a 9 ]")
        for level in "summary", "detail":
            pid = self.grow(script, level)
            for options in ["--summary"], []:
                with self.subTest(level=level, options=options):
                    rows = {row["path"]: (row["live_bytes"], row["committed_bytes"])
                            for row in self.tree(pid, *options)["categories"]}
                    self.assertEqual(rows, {"db": (12342, MB), "db/cache": (12000, MB),
                                            "db/query": (42, 0), "net": (9, 0)})
            self.assertEqual(sum(value for _, value in self.stacks("--tree", pid)),
                             self.tree(pid)["totals"]["live_bytes"])

    def test_titles_stay_text(self):
        pid = self.grow("a 9 [ title worker:\x1b[31m<one> a 5000 ] [ title worker:two ] b 1 b 1")
        titles = [row["title"] for row in self.tree(pid)["processes"]]
        self.assertEqual(titles[1:], ["worker:\x1b[31m<one>", "worker:two"])
        for text in self.nmt("report", "--tree", pid).stdout, self.nmt("ps").stdout:
            self.assertIn("worker:two", text)
            self.assertNotIn("\x1b", text)


class Commands(TreeTest):
    def leak_in_workers(self, pid):
        for child in children_of(pid):
            os.kill(child, signal.SIGUSR1)
            self.process.stdout.readline()

    def test_diff_names_a_leak_that_is_spread_over_the_workers(self):
        pid = self.grow("a 1000000" + " [ b 10 ]" * 5)
        self.refused("nmt baseline --tree", "diff", "--tree", pid)
        self.assertIn("nmt diff --tree", self.nmt("baseline", "--tree", pid).stdout)
        self.refused("has no baseline", "diff", pid)
        self.nmt("save", "--tree", pid, "-o", "before.nmt")
        self.leak_in_workers(pid)
        for operands in [pid], ["before.nmt", pid]:
            (stack, value), = self.stacks("--tree", *operands, command="diff")
            self.assertEqual((stack[-1], value), ("leak_a_little", 5000))
        rows = self.tree(pid, command="diff")["processes"]
        self.assertEqual([row["live_bytes"] for row in rows], [0] + [1000] * 5)
        self.assertIn("--tree", self.nmt("diff", "before.nmt", pid).stdout)

    def test_a_saved_tree_holds_each_process_too(self):
        pid = self.grow("a 1000000 [ b 5000 [ b 60 ] ] [ title second a 70 ]")
        first, second = children_of(pid)
        for _ in range(2):
            self.nmt("save", "--tree", pid, "-o", "tree.nmt")
        self.assertEqual(self.stacks("tree.nmt"), self.stacks("--tree", pid))
        self.assertEqual(self.tree("tree.nmt")["processes"], self.tree(pid)["processes"])
        for each in pid, first, second:
            self.assertEqual(self.stacks("tree.nmt", "--process", each), self.stacks(each))
            self.assertEqual(self.stacks("tree.nmt", "--tree", "--process", each),
                             self.stacks("--tree", each))
        self.refused("other processes", "save", pid, "-o", "tree.nmt")

    def test_a_timeline_of_a_tree(self):
        pid = self.grow("a 1000000 [ b 5000 ] [ b 5000 ]")
        self.nmt("save", "--tree", pid, "--interval", "10ms", "--duration", "0.1s", "-o", "t.nmt")
        points = self.tree("t.nmt")["timeline"]
        self.assertAbout(points[-1]["live_bytes"], 1_010_000)

    def test_run_sums_up_the_children(self):
        script = "a 1000000 [ title first b 5000000 exit ] [ exec b 7000000 free 0 exit ] exit"
        result = self.nmt("run", "-o", "run.nmt", self.forker, *script.split())
        self.assertIn("the sum of 3 processes", result.stderr)
        self.assertIn("take_b", result.stderr)
        self.assertIn("nmt report --tree run.nmt", result.stderr)
        report = self.tree("run.nmt")
        self.assertAbout(report["totals"]["total_bytes"], 13_000_000)
        self.assertAbout(report["totals"]["live_bytes"], 6_000_000)
        self.assertAbout(report["totals"]["peak_bytes"], 8_000_000)  # one child after the other
        self.assertEqual(self.under("take_b", "--tree", "run.nmt", "--metric", "at-peak"),
                         7_000_000)
        self.assertIn("first", [row["title"] for row in report["processes"]])
        discarded = self.nmt("run", "-o", "/dev/null", self.forker, *script.split())
        self.assertIn("the sum of 3 processes", discarded.stderr)
        self.assertEqual(list(self.temporary.iterdir()), [])

    def test_check_holds_the_sum_to_the_limit(self):
        pid = self.grow("a 1000000" + " [ b 2000000 ]" * 4)
        self.nmt("check", pid, "--live", "5M")
        self.nmt("check", "--tree", pid, "--live", "9M", "--peak", "9M")
        self.assertIn("take_b", self.nmt("check", "--tree", pid, "--live", "5M", status=1).stdout)

    def test_rss_adds_up_to_the_kernels_pss(self):
        pid = self.grow(f"a {24 * MB} anon {32 * MB}" + f" [ b {8 * MB} ]" * 3 + " [ ]")
        report = self.tree(pid, command="rss")
        kernel = sum(map(pss_of, family_of(pid)))
        self.assertAlmostEqual(report["resident_bytes"], kernel, delta=kernel / 50)
        parts = "live_heap allocator regions thread_stacks files nmt remainder".split()
        self.assertEqual(sum(report[f"{part}_bytes"] for part in parts), report["resident_bytes"])
        self.assertAlmostEqual(report["live_heap_bytes"], 48 * MB, delta=MB / 4)
        self.assertAlmostEqual(report["regions_bytes"], 32 * MB, delta=MB / 4)
        self.assertEqual(sorted(row["pid"] for row in report["processes"]), family_of(pid))
        self.assertIn("(PSS)", self.nmt("rss", "--tree", pid).stdout)

    def test_untracked_processes(self):
        _, pid = self.start(self.forker, "a", 8 * MB, "[", "]")
        self.refused("no process in the tree", "report", "--tree", pid)
        report = self.tree(pid, command="rss")
        self.assertEqual((report["tracked"], len(report["processes"])), (False, 2))
        self.assertLess(report["resident_bytes"], 12 * MB)
        process, pid = self.start(NMT, "run", "-o", "/dev/null", self.forker, "a", MB, "[", "]")
        report = self.tree(process.pid)
        self.assertEqual([row["pid"] for row in report["processes"]], family_of(pid))
        self.assertIn("Not tracked", " ".join(report["notes"]))

    def test_a_tree_that_was_killed(self):
        pid = self.grow("a 1000000 [ b 5000 [ b 60 ] ] [ a 70 ]")
        other = self.grow("a 999")
        family = family_of(pid)
        for each in reversed(family):
            os.kill(each, signal.SIGKILL)
        self.wait_until(lambda: all(state_of(each) in "XZ" for each in family))
        report = self.tree(pid)
        self.assertEqual(sorted(row["pid"] for row in report["processes"]), sorted(family))
        self.assertNotIn(other, family)
        self.assertAbout(report["totals"]["live_bytes"], 1_005_130)
        self.refused("not a running process", "rss", "--tree", pid)

    def test_a_cgroup(self):
        roots = [Path("/sys/fs/cgroup", name) for name in ("", "unified", "pids")]
        root = next((each for each in roots if os.access(each / "cgroup.procs", os.W_OK)), None)
        if root is None:
            self.skipTest("no cgroup can be made")
        group = root / self.folder.name
        (group / "inner").mkdir(parents=True)
        self.addCleanup(self.wait_until, lambda: self.call(
            "rmdir", group / "inner", group, status=None).returncode == 0 or not group.exists())
        self.refused("has no process", "report", group)
        for folder, script in (group, "a 1000000 [ b 50 ]"), (group / "inner", "a 300000"):
            self.grow(script, before=["sh", "-c", 'echo $$ >"$0" && exec "$@"',
                                      folder / "cgroup.procs"])
        self.grow("a 77777777")
        self.assertEqual(self.under("take_a", group), 1_300_000)
        self.assertEqual(len(self.tree(group, command="rss")["processes"]), 3)
        self.nmt("baseline", group)
        self.assertEqual(self.stacks(group, command="diff"), [])
        self.refused("is a cgroup", "map", group)
