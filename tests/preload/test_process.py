"""What the shim does at the start and the end of a process, with a plain LD_PRELOAD."""

import json
import os
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["NMT_BUILD_FOLDER"])
SHIM = f"{BUILD}/lib/libnmt-preload.so"


class Process(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def preload(self, *command, **variables):
        environment = {"LD_PRELOAD": SHIM, "NMT_DIR": str(self.folder), **variables}
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
            self.output = child.stdout.read()
        return child

    def report(self, *command, **variables):
        child = self.preload(*command, NMT_KEEP="1", **variables)
        return json.loads(subprocess.check_output(
            [BUILD / "bin/nmt", "report", str(child.pid), "--format=json"],
            env={"NMT_DIR": str(self.folder)}))

    def ledgers(self):
        return list(self.folder.rglob("*.ledger"))

    def test_without_following_only_our_variables_and_our_library_go(self):
        for before, after in [(SHIM, None), ("libnmt-preload.so", None), (f"{SHIM}:{SHIM}", None),
                              (f"{SHIM}:libm.so.6", "libm.so.6"),
                              (f"libm.so.6 {SHIM}", "libm.so.6"),
                              (f"libm.so.6:{SHIM} libdl.so.2", "libm.so.6:libdl.so.2")]:
            with self.subTest(before):
                self.preload("/bin/sh", "-c", "/usr/bin/env", LD_PRELOAD=before, NMT_FOLLOW="0",
                             NMT_LEVEL="summary", NMT_LEVELS="kept", LD_LIBRARY_PATH=BUILD / "lib")
                seen = dict(line.split("=", 1) for line in self.output.splitlines())
                self.assertEqual(seen.get("LD_PRELOAD"), after)
                self.assertEqual([name for name in seen if "NMT" in name], ["NMT_LEVELS"])

    def test_by_default_children_are_followed(self):
        self.preload("/bin/sh", "-c", "/bin/true; /bin/true; :", NMT_KEEP="1")
        self.assertEqual(len(self.ledgers()), 3)

    def test_the_allocator_is_named(self):
        for library, name in ("", "libc.so"), ("libjemalloc.so.2", "libjemalloc.so"):
            process = self.report("/bin/true", LD_PRELOAD=f"{SHIM} {library}")["process"]
            self.assertIn(name, process["allocator"])
            self.assertNotIn("heap_hidden", process["flags"])

    def test_a_malloc_ahead_of_the_shim_hides_the_heap(self):
        own = self.report(BUILD / "tests/cases/case_own_allocator")
        preloaded = self.report("/bin/true", LD_PRELOAD=f"libjemalloc.so.2 {SHIM}")
        self.assertIn("heap_hidden", own["process"]["flags"])
        self.assertIn("heap_hidden", preloaded["process"]["flags"])

    def test_no_allocator_causes_unmatched_or_unseen_frees(self):
        for library in "", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so":
            with self.subTest(library):
                report = self.report(BUILD / "tests/preload/case_counted_once",
                                     LD_PRELOAD=f"{SHIM} {library}")
                self.assertGreater(report["totals"]["total_blocks"], 18)
                self.assertEqual({kind: n for kind, n in report["losses"].items() if n}, {})

    def test_at_level_off_malloc_is_the_allocators_own(self):
        for level, module in ("off", "libc.so.6"), ("summary", "libnmt-preload.so"):
            program = BUILD / "tests/preload/case_whose_malloc"
            self.assertEqual(self.preload(program, NMT_LEVEL=level).returncode, 0)
            self.assertEqual(Path(self.output.strip()).name, module)

    def test_an_abrupt_exit_removes_the_ledger(self):
        self.assertEqual(self.preload(BUILD / "tests/cases/case_exit_abrupt").returncode, 0)
        self.assertEqual(self.ledgers(), [])

    def test_the_exit_of_a_vfork_child_does_not(self):
        child = self.preload(BUILD / "tests/preload/case_vfork_exit")
        self.assertEqual(child.returncode, -signal.SIGKILL)
        self.assertEqual(len(self.ledgers()), 1)
