"""What is lost, what is not, and how that is told."""

import json
import platform
import re
import shutil
import sqlite3
import unittest

from driver import PRELOAD, children_of
from support import (CAN_FORK, JEMALLOC, KEEPER, LINKED, LOSER, TCMALLOC, LeakTest, chain,
                     functions, lost)

NODE = 24
SCENES = {
    "plain": (100 * 1000, 1000),
    "tree": (NODE * 1023, 1023),
    "rings": (7 * (5 * NODE + 1000), 42),
    "freed-owner": (20 * 333, 20),
    "sizes": (1 + 4096 + (1 << 20) + 8192, 5),
    "old-frame": (777, 1),
    "ended-thread": (555 + 111, 2),
    "cache": (0, 0),
    "last-in-heap": (5000, 1),
}
if platform.machine() != "x86_64":  # the top of its stack is a root
    del SCENES["ended-thread"]
ALL = tuple(map(sum, zip(*SCENES.values())))


class Lost(LeakTest):
    def test_each_way_to_lose_a_block(self):
        process, pid = self.launch(LOSER)
        expected = (0, 0)
        for scene, (size, blocks) in SCENES.items():
            self.play(process, scene)
            expected = (expected[0] + size, expected[1] + blocks)
            for options in (), ("--no-fork",):
                self.assertEqual(lost(self.scan(pid, *options)), expected, (scene, options))

    def test_direct_and_indirect_blocks_and_cycles(self):
        report = self.scan(self.loser("tree", "rings"))
        keys = "direct_bytes", "direct_blocks", "indirect_bytes", "indirect_blocks", "cycles"
        found = {"tree" if "tree" in functions(report, leak) else "rings":
                 [leak[key] for key in keys] for leak in report["leaks"]}
        self.assertEqual(len(report["leaks"]), 2)
        self.assertEqual(found, {"tree": [NODE, 1, 1022 * NODE, 1022, 0],
                                 "rings": [7 * NODE, 7, 7 * (4 * NODE + 1000), 35, 7]})

    def test_a_leak_ranks_above_a_larger_cache_which_is_explained(self):
        pid = self.loser("cache", "plain")
        text = self.nmt("leaks", pid, status=1).stdout
        self.assertRegex(text, r"Leaks\n +97.7 KiB +100% +1,000 +plain ")
        self.assertRegex(text, r"4,000 +make_value .*\n +held by make_node .*\n"
                               r" +held by variable cache in leaks-loser\n")
        self.assertNotIn("make_value", self.nmt("leaks", pid, "--filter", "plain", status=1).stdout)

    def test_other_allocator(self):
        size, blocks = lost(self.scan(self.loser(*SCENES, libraries=(PRELOAD, JEMALLOC))))
        self.assertLessEqual(size, ALL[0])
        self.assertAlmostEqual(blocks, ALL[1], delta=10)

    def test_totals_are_exact_at_every_level(self):
        for level in "summary", "sampled":
            report = self.scan(self.loser(*SCENES, NMT_LEVEL=level, NMT_SAMPLE="1k"))
            self.assertEqual(lost(report), ALL, level)
            self.assertEqual(sum(leak["direct_bytes"] + leak["indirect_bytes"]
                                 for leak in report["leaks"]), ALL[0])
        site = next(site for site in report["sites"] if "plain" in functions(report, site))
        self.assertAlmostEqual(site["lost_bytes"], 100_000, delta=3 * site["error"]["lost_bytes"])

    def test_a_linked_program_loses_blocks_by_category(self):
        report = self.scan(self.launch(LINKED, libraries=())[1])
        by_category = {row["path"]: row["lost_bytes"] for row in report["categories"]}
        self.assertEqual(lost(report), (300, 1))
        self.assertEqual([by_category[path] for path in ("db", "db/cache", "pool")], [300, 300, 0])

    @unittest.skipUnless(CAN_FORK, "attaching needs x86-64")
    def test_after_an_attach_older_blocks_are_roots_and_free_chunks_are_not(self):
        process, pid = self.launch(LOSER, libraries=())
        self.play(process, "plain", "old-owner")
        self.nmt("attach", pid)
        self.play(process, "adopt", "tree", "freed-large-owner")
        report = self.scan(pid)
        self.assertEqual(lost(report), (NODE * 1023 + 444, 1024))
        self.assertIn(["adopt", "a block that nmt has not seen"],
                      [chain(report, holder) for holder in report["holders"]])
        self.assertIn("never saw", " ".join(report["notes"]))

    @unittest.skipUnless(shutil.which("valgrind"), "Valgrind is not installed")
    def test_valgrind_agrees(self):
        log = self.call("valgrind", "--leak-check=summary", LOSER, 64,
                        input=" ".join(SCENES)).stderr.replace(",", "")
        theirs = {kind: (int(size), int(blocks)) for kind, size, blocks
                  in re.findall(r"(\w+) lost: (\d+) bytes in (\d+)", log)}
        self.record(*SCENES, arguments=[64])
        leaks = self.scan("run.nmt")["leaks"]
        # Valgrind's addresses are so low that a number may point into the largest block.
        for ours, kinds in ("direct", ("definitely", "possibly")), ("indirect", ("indirectly",)):
            for column, unit in enumerate(("bytes", "blocks")):
                self.assertEqual(sum(leak[f"{ours}_{unit}"] for leak in leaks),
                                 sum(theirs[kind][column] for kind in kinds))


class Held(LeakTest):
    ROOTS = {
        "variable": "variable variable in leaks-keeper",
        "tls": "thread-local storage of thread leaks-keeper",
        "stack": "the stack of thread leaks-keeper",
        "mapping": "memory mapped by map",
        "epoll": "the kernel, for epoll or a timer",
        "realloc": "a block that nmt has not seen",
        "register": "a register of thread leaks-keeper",
        "vector": "a register of thread leaks-keeper",
    }

    def check_scenes(self, *options, **settings):
        for scene in self.call(KEEPER).stdout.split():
            with self.subTest(scene):
                process, pid = self.launch(KEEPER, scene, **settings)
                report = self.scan(pid, *options)
                process.kill()
                self.assertEqual(lost(report), (0, 0))
                chains = [chain(report, holder) for holder in report.get("holders", [])]
                if scene in self.ROOTS:
                    self.assertIn(["block", self.ROOTS[scene]], chains)

    def test_no_place_is_missed_in_a_copy(self):
        self.check_scenes()

    def test_no_place_is_missed_with_another_allocator_and_no_copy(self):
        self.check_scenes("--no-fork", libraries=(PRELOAD, JEMALLOC))

    def test_what_an_allocator_frees_past_nmt_is_not_lost(self):
        self.assertEqual(lost(self.scan(self.loser(libraries=(PRELOAD, TCMALLOC)))), (0, 0))

    def test_a_heap_that_nmt_does_not_count_is_a_root(self):
        (self.folder / "heap.c").write_text("""
            #include <mimalloc.h>
            #include <stdlib.h>
            void **volatile owner;
            int main(void) {
                owner = mi_heap_malloc(mi_heap_new(), 64);
                for (int i = 0; i < 8; i++)
                    owner[i] = calloc(1, 100);
            }""")
        self.call("cc", "heap.c", "-lmimalloc", "-o", "heap")
        self.nmt("run", "--leaks", "-o", "run.nmt", "./heap")
        report = self.scan("run.nmt")
        self.assertEqual((lost(report), report["totals"]["live_blocks"] >= 8), ((0, 0), True))

    def test_the_threads_of_a_parent_lose_nothing_in_its_child(self):
        process, _ = self.launch(KEEPER, "stack", "fork")
        self.assertEqual(lost(self.scan(children_of(process.pid)[0])), (0, 0))

    def test_a_runtime_that_hides_pointers_makes_the_verdict_unsure(self):
        (self.folder / "runtime.c").write_text("void luaJIT_setmode(void) {}\n")
        self.call("cc", "-shared", "runtime.c", "-o", "runtime.so")
        report = self.scan(self.loser("plain", libraries=(PRELOAD, f"{self.folder}/runtime.so")))
        self.assertIn("unsure: the process runs LuaJIT", " ".join(report["notes"]))
        self.assertEqual(self.scan(self.loser("plain"))["notes"], [])


class Suppressions(LeakTest):
    def suppress(self, text):
        (self.folder / "rules").write_bytes(text.encode())
        return "--suppressions", "rules"

    def test_patterns(self):
        pid = self.loser("plain", "rings")
        plain, rings = SCENES["plain"][0], SCENES["rings"][0]
        for text, left in {
            "": plain + rings,
            "leak:lai": rings,
            "leak:^lai": plain + rings,
            "leak:^pl*n$": rings,
            "leak:pla$": plain + rings,
            "leak:pl?in": plain + rings,
            "leak:plain(int, char*)": rings,
            "leak:loser.c": 0,
            "leak:leaks-loser$": 0,
            "leak:make_node": plain,  # and the text that hangs from each ring
            "\ufeff# ours\r\n\r\n  leak: plain \r\nLEAK:rings": 0,
        }.items():
            report = self.scan(pid, *self.suppress(text))
            self.assertEqual(lost(report)[0], left, text)
            self.assertEqual(any("Suppressed" in note for note in report["notes"]),
                             left != plain + rings)

    def test_bad_files_are_refused(self):
        pid = self.loser()
        self.refused("rules:2 is no suppression", "leaks", pid, *self.suppress("\nrace:foo\n"))
        self.refused("rules:1 has no pattern", "leaks", pid, *self.suppress("leak: \n"))
        self.refused("cannot open absent", "leaks", pid, "--suppressions", "absent")
        self.refused("is not text", "leaks", pid, "--suppressions", "/dev/zero")
        self.refused("needs --leaks", "run", *self.suppress(""), "true")


class Recordings(LeakTest):
    def test_run_scans_at_exit(self):
        self.assertRegex(self.record("plain", arguments=[24]).stderr, r"Lost .* in 1,001 blocks")
        self.assertEqual(lost(self.scan("run.nmt")), (100_024, 1001))
        self.assertIn("FAILED", self.nmt("check", "run.nmt", "--lost", "0", status=1).stdout)
        self.nmt("check", "run.nmt", "--lost", "98K")
        self.assertEqual(self.left(), [])

    def test_the_callers_of_exit_still_hold_their_blocks(self):
        self.record("exit", status=3)
        self.assertEqual(lost(self.scan("run.nmt")), (0, 0))

    def test_run_scans_children(self):
        summary = " ".join(self.record("child").stderr.split())
        child = re.search(r"1 other process lost 4.2 KiB. `nmt leaks FILE --process (\d+)", summary)
        self.assertEqual(lost(self.scan("run.nmt", "--process", child[1])), (4321, 1))
        self.assertEqual(lost(self.scan("run.nmt")), (4321, 1))  # the launched one lost nothing
        self.nmt("check", "run.nmt", "--lost", "4K", status=1)

    def test_a_run_counts_each_leak_once_though_a_child_is_killed(self):
        for level in "detail", "summary":
            result = self.record("plain", "child", "killed-child", "child", options=("-l", level))
            self.assertRegex(result.stderr, r"Lost +106.1 KiB in 1,002 blocks")
            report = self.scan("run.nmt")
            self.assertEqual(lost(report), (100_000 + 2 * 4321, 1002))
            notes = " ".join(report["notes"])
            self.assertIn("inherited from its parent, and not counted as lost: 97.7 KiB", notes)
            self.assertIn("not scanned for leaks: it was killed", notes)
            self.assertEqual(lost(self.scan("run.nmt", "--process", result.stdout.split()[0])),
                             SCENES["plain"])
            self.nmt("check", "run.nmt", "--lost", "100K")
            self.nmt("check", "run.nmt", "--lost", "100K", "--tree", status=1)

    def test_a_thread_cannot_crash_while_the_exit_waits(self):
        self.wait_until(lambda: "crashing" in self.record("straggler", "plain").stdout)
        self.assertEqual(lost(self.scan("run.nmt")), SCENES["plain"])

    def test_run_obeys_suppressions(self):
        (self.folder / "rules").write_text("leak:plain\n")
        self.record("plain", "tree", options=("--suppressions", "rules"))
        self.assertEqual(lost(self.scan("run.nmt")), SCENES["tree"])
        self.refused("apply when one is made", "leaks", "run.nmt", "--suppressions", "rules")

    def test_a_killed_process_passes_no_check(self):
        summary = " ".join(self.record("plain", "crash", status=-9).stderr.split())
        self.assertIn("not scanned for leaks: it was killed", summary)
        self.refused("was not scanned", "check", "run.nmt", "--lost", "1G")
        self.refused("nor the recording of a scan", "leaks", "run.nmt")
        self.record("child", "crash", status=-9)
        self.assertEqual(lost(self.scan("run.nmt")), (4321, 1))
        self.refused("was not scanned", "check", "run.nmt", "--lost", "1G", "--tree")

    def test_save_keeps_the_verdict(self):
        process, pid = self.launch(LOSER)
        self.play(process, "rings", "cache")
        self.nmt("save", pid, "--leaks", "-o", "first.nmt")
        live, saved = self.scan(pid), self.scan("first.nmt")
        for key in "leaks", "holders":
            self.assertEqual(*([{**row, "stack": functions(report, row)} for row in report[key]]
                               for report in (live, saved)))
        self.play(process, "plain")
        self.nmt("save", pid, "--leaks", "-o", "second.nmt")
        change = json.loads(self.nmt("diff", "first.nmt", "second.nmt", "-f", "json").stdout)
        self.assertEqual(lost(change), SCENES["plain"])
        self.assertNotIn("Leaks", self.nmt("leaks", pid, "--summary", status=1).stdout)
        self.assertIn(";plain 100000\n", self.nmt("leaks", pid, "-f", "folded", status=1).stdout)
        self.assertRegex(self.nmt("leaks", pid, "-f", "prometheus", status=1).stdout,
                         rf"lost_bytes{{.*}} {SCENES['plain'][0] + SCENES['rings'][0]}\n")

    def test_a_holder_that_holds_itself_is_damage(self):
        self.record("cache")
        with sqlite3.connect(self.folder / "run.nmt") as database:
            database.execute("UPDATE holder SET root = '', parent = id")
        self.refused("damaged", "leaks", "run.nmt")
