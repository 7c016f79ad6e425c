"""Stacks are whole where unwind tables have no index, or are registered by a runtime."""

import platform
import re
import unittest

from scratch import run
from tracked import HERE, Case, stacks, total_under

NO_INDEX = "-Wl,--no-eh-frame-hdr"
RESTORED = ["site_wrapper"] if platform.machine() == "x86_64" else []  # of a tail call


def is_generated(name):
    return re.match(r"\[.*\]\+0x", name)


class UnwindTables(Case):
    def whole_stacks(self, *command):
        return [(names, value) for names, value in stacks(self.record(*command))
                if names[0] == "_start"]

    def test_a_program_with_no_index(self):
        layouts = [], ["-no-pie"], ["-Wl,-z,noseparate-code"], ["-Wl,--build-id=none"]
        for number, flags in enumerate(layouts):
            with self.subTest(flags):
                program = self.compile(f"unindexed-{number}", "unindexed.c", NO_INDEX, *flags)
                self.assertNotIn("GNU_EH_FRAME", run("readelf", "-l", program))
                [names] = [names for names, value in self.whole_stacks(program) if value == 70000]
                self.assertEqual(names[names.index("main"):],
                                 ["main", "site_outer", "site_inner", *RESTORED])

    def test_a_library_with_no_index_that_moves(self):
        library = self.library("unindexed.so", "unindexed.c", "-DPLUGIN", NO_INDEX)
        rows = self.whole_stacks(self.compile("indexed", "unindexed.c"), library)
        self.assertEqual(total_under("site_outer", rows), 2 * 70000)

    def test_the_search_spares_huge_constants(self):
        program = self.compile("huge", "unindexed.c", "-DHUGE_CONSTANTS", NO_INDEX)
        self.assertEqual(total_under("site_outer", self.whole_stacks(program)), 70000)

    def test_a_library_with_no_tables_at_all(self):
        library = self.library("bare.so", "unindexed.c", "-DPLUGIN", NO_INDEX,
                               "-fno-asynchronous-unwind-tables", "-fno-omit-frame-pointer")
        rows = self.whole_stacks(self.compile("indexed", "unindexed.c"), library)
        self.assertEqual(total_under("site_outer", rows), 2 * 70000)

    def test_start_up_code_with_no_tables(self):
        """As in a program that was linked on a distribution with glibc 2.12."""
        for name, flag in ("Scrt1.o", "-pie"), ("crt1.o", "-no-pie"):
            with self.subTest(name):
                original = run("cc", f"-print-file-name={name}").strip()
                run("objcopy", "--remove-section=.eh_frame", original, self.folder / name)
                program = self.compile(f"bare{flag}", "unindexed.c", f"-B{self.folder}", flag)
                self.assertEqual(total_under("site_outer", self.whole_stacks(program)), 70000)

    def test_a_fiber_of_makecontext(self):
        rows = stacks(self.record(self.compile("coroutines", "../cases/coroutines.c")))
        outer_parts = {tuple(names[:names.index("site_coroutine")])
                       for names, _ in rows if "site_coroutine" in names}
        self.assertEqual([len(part) for part in outer_parts], [1], outer_parts)

    @unittest.skipUnless(platform.machine() == "x86_64", "reads x86-64 instructions")
    def test_a_fiber_of_boost(self):
        self.need_library("libboost_context.so")
        rows = stacks(self.record(self.compile("fiber", "boost_fiber.c", "-lboost_context")))
        self.assertIn((["make_fcontext", "site_fiber"], 70000), rows)

    def check_registered(self, program, unwinder, form):
        """The bytes from after the tables were withdrawn have no whole stack."""
        rows = self.whole_stacks(program, unwinder, form)
        self.assertEqual(total_under("site_leaf", rows), 3 * 1000 + 300 * 1000)
        for names, _ in rows:
            if "site_leaf" in names:
                self.assertEqual(names.index("site_leaf") - names.index("site_enter"), 2, names)

    def test_tables_registered_with_libgcc(self):
        for name, flags in ("late", []), ("early", ["-Wl,--no-as-needed", "-lgcc_s"]):
            with self.subTest(name):
                self.check_registered(self.compile(name, "registered.c", *flags), "libgcc_s.so.1",
                                      "section")

    def test_an_entry_registered_with_llvms_unwinder(self):
        self.need_library("libunwind.so.1")
        self.check_registered(self.compile("late", "registered.c"), "libunwind.so.1", "fde")

    def test_llvms_jit(self):
        self.need("clang")
        self.need("lli")
        bitcode = self.folder / "jitted.bc"
        run("clang", "-O2", "-fomit-frame-pointer", "-emit-llvm", "-c", HERE / "jitted.c",
            "-o", bitcode)
        for kind in "orc", "mcjit":
            with self.subTest(kind):
                rows = self.whole_stacks("lli", f"--jit-kind={kind}", bitcode)
                [names] = [names for names, value in rows if value == 7000000]
                self.assertEqual(len(list(filter(is_generated, names))), 5, names)

    def test_luajit(self):
        self.need("luajit")
        rows = self.whole_stacks("luajit", HERE / "traces.lua")
        in_traces = sum(value for names, value in rows if any(map(is_generated, names)))
        self.assertGreater(in_traces, 0.95 * 10000 * 4000)
        self.assertGreaterEqual(total_under("lua_pcall", rows), 10000 * 4000)
