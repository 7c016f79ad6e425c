"""On every allocation of real and of awkward programs, the walker agrees with another unwinder."""

import ctypes.util
import os
import re
import unittest

from scratch import attempt, run
from support import BUILD, HERE, Case

PROJECT = HERE.parent.parent
CASES = ["coroutines.c", "ctor_dtor.cc", "cxx_new.cc", "deep_recursion.c", "dlopen_origin.c",
         "late_free.c", "loader_lock_phdr.c", "odd_frames.c", "plugin_swap.c", "short_threads.c",
         "tls_dtor.cc"]


class Walker(Case):
    def comparer(self, name, *options):
        return self.library(name, "compare_stacks.c", f"-I{PROJECT}/core/include", "-Wl,-z,now",
                            BUILD / "lib/libnmt.so", f"-Wl,-rpath,{BUILD}/lib", *options)

    def compared(self, *command):
        done = attempt(*command, env={**os.environ, "NMT_LEVEL": "detail", "NMT_DEPTH": "129"})
        self.assertEqual(done.returncode, 0, done.stderr)
        return sum(map(int, re.findall(r"compared (\d+) stacks", done.stderr)))

    def compared_with_libgcc(self, source, *options):
        name = source.stem + "".join(options)
        program = self.compile(name, source, "-lstdc++", *options)
        for number in (1, 2) if "PLUGIN" in source.read_text() else ():
            self.library(f"{name}-{number}.so", source, f"-DPLUGIN={number}", "-Wl,-z,lazy")
        return self.compared("env", f"LD_PRELOAD={self.comparer('libgcc.so')}", program)

    def test_stacks_made_to_fool_it(self):
        for options in [], ["-fno-omit-frame-pointer"], ["-O0"]:
            with self.subTest(options):
                self.assertGreater(self.compared_with_libgcc(HERE / "fool_the_walker.c", *options),
                                   5000)

    def test_awkward_cases(self):
        libgcc = run("cc", "-print-file-name=libgcc_s.so.1").strip()
        for case in CASES:
            with self.subTest(case):
                if "loader_lock" in case and "_dl_find_object" not in run("nm", "-D", libgcc):
                    self.skipTest("this libgcc would wait for the loader's lock")
                self.assertGreater(self.compared_with_libgcc(PROJECT / "tests/cases" / case), 0)

    @unittest.skipUnless(ctypes.util.find_library("unwind"), "no libunwind")
    def test_workloads(self):
        preload = f"LD_PRELOAD={self.comparer('libunwind.so', '-DUSE_LIBUNWIND')}"
        for workload in "python", "sqlite", "jq", "perl", "clang":
            with self.subTest(workload):
                count = self.compared(PROJECT / f"bench/workloads/{workload}.sh", "env", preload)
                print(f"{workload}: {count} stacks agree")
                self.assertGreater(count, 100000)
