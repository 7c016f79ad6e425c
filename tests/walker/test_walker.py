"""On every allocation of real and of awkward programs, the walker agrees with another unwinder."""

import ctypes.util
import os
import re
import sys
import unittest

from scratch import attempt, run
from tracked import BUILD, HERE, Case

PROJECT = HERE.parent.parent
CASES = ["coroutines", "ctor_dtor", "cxx_new", "deep_recursion", "dlopen_origin", "late_free",
         "loader_lock_phdr", "odd_frames", "plugin_swap", "short_threads", "tls_dtor"]


def preload(unwinder):
    return "env", f"LD_PRELOAD={BUILD}/tests/walker/libcompare-{unwinder}.so"


class Comparison(Case):
    def compared(self, *command):
        done = attempt(*command, variables={"NMT_LEVEL": "detail", "NMT_DEPTH": "129"})
        self.assertEqual(done.returncode, 0, done.stderr)
        return sum(map(int, re.findall(r"compared (\d+) stacks", done.stderr)))


class Fooled(Comparison):
    def test_stacks_made_to_fool_it(self):
        self.assertGreater(self.compared(*preload("libgcc"), os.environ["NMT_PROGRAM"]), 5000)


class Cases(Comparison):
    def test_awkward_cases(self):
        libgcc = run("cc", "-print-file-name=libgcc_s.so.1").strip()
        for case in CASES:
            with self.subTest(case):
                if "loader_lock" in case and "_dl_find_object" not in run("nm", "-D", libgcc):
                    self.skipTest("this libgcc would wait for the loader's lock")
                program = BUILD / f"tests/cases/case_{case}"
                self.assertGreater(self.compared(*preload("libgcc"), program), 0)


class Program(Comparison):
    def test_python_with_its_libraries_and_a_thread(self):
        count = self.compared(*preload("libgcc"), "PYTHONMALLOC=malloc", sys.executable,
                              HERE / "chores.py")
        print(f"{count} stacks agree")
        self.assertGreater(count, 30000)


@unittest.skipUnless(ctypes.util.find_library("unwind"), "no libunwind")
class Workloads(Comparison):
    """libgcc would take minutes."""

    def test_workloads(self):
        for name in "python", "sqlite", "jq", "perl", "clang":
            with self.subTest(name):
                self.need(name.replace("sqlite", "sqlite3"))
                count = self.compared(PROJECT / f"bench/workloads/{name}.sh", *preload("libunwind"))
                print(f"{name}: {count} stacks agree")
                self.assertGreater(count, 100000)
