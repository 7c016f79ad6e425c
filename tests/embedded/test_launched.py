"""Embedded allocators under `nmt run`, and under a plain LD_PRELOAD."""

import os

from hosts import ALLOCATORS, HERE, Embedded, archive, by_site, notes, report
from scratch import attempt, run
from tracked import BUILD, NMT, stacks, total_under


class Followed(Embedded):
    def check(self, allocator, program):
        expected = self.expected(allocator)
        recording = self.record(program)
        self.assertEqual(by_site(recording), expected)
        self.assertNotRegex(notes(recording), "not counted|not visible|went away unseen")
        return report(recording)

    def test_in_the_executable(self):
        for allocator in ALLOCATORS:
            with self.subTest(allocator):
                process = self.check(allocator, self.static(allocator))["process"]
                self.assertEqual(process["allocator"], process["executable"])

    def test_hidden_in_a_library(self):
        self.check("jemalloc", self.hidden("jemalloc"))

    def test_at_a_fixed_address_with_the_cxx_library_inside(self):
        self.check("jemalloc", self.program("fixed", archive("jemalloc"), "-no-pie",
                                            "-static-libstdc++"))

    def test_stripped_with_a_debug_file(self):
        whole = self.static("jemalloc")
        debug, stripped = self.folder / "split.debug", self.folder / "split"
        run("objcopy", "--only-keep-debug", whole, debug)
        run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", whole, stripped)
        self.check("jemalloc", stripped)

    def test_stripped_but_exporting_everything(self):
        program = self.program("exporting", archive("jemalloc"), "-rdynamic", "-s")
        self.assertEqual(total_under("site_cxx", stacks(self.record(program))), 1024 + 123)

    def test_what_it_maps_is_the_allocators(self):
        for allocator in ALLOCATORS:
            with self.subTest(allocator):
                totals = report(self.record(self.static(allocator)))["totals"]
                self.assertGreater(totals["allocator_reserved_bytes"], 1 << 19)
                self.assertEqual(totals["reserved_bytes"], 8192)

    def test_a_forked_child(self):
        recording = self.record(self.static("jemalloc"), "fork")
        child, = (other["pid"] for other in report(recording)["other_processes"])
        text = run(NMT, "report", recording, "--process", child)
        self.assertRegex(text, "555 B .* site_forked")
        self.assertNotIn("not counted", text)

    def test_it_starts_itself_in_a_sandbox(self):
        program = self.static("jemalloc")
        for sandbox in (["unshare", "-r"], ["unshare", "-rnpf", "--mount-proc"]):
            if attempt(*sandbox, "true").returncode != 0:
                self.skipTest("needs namespaces")
            with self.subTest(sandbox):
                recording = self.record(program, "exec", *sandbox, program)
                self.assertRegex(run(NMT, "report", "--tree", recording, "--format", "folded"),
                                 r"(?m);site_after_throw.* 777$")

    def test_nmt_malloc_counts_once(self):
        program = self.build("linked", "-xc", HERE / "with_libnmt.c", "-xnone", archive("jemalloc"),
                             f"-I{HERE}/../../core/include", f"-L{BUILD}/lib", "-lnmt",
                             f"-Wl,-rpath,{BUILD}/lib")
        recording = self.record(program)
        self.assertEqual(total_under("main", stacks(recording, "total-bytes")), 100 + 200 + 4000)
        self.assertEqual(set(report(recording)["losses"].values()), {0})

    def test_a_hard_limit_refuses(self):
        done = attempt(NMT, "run", "-o", self.folder / "limited.nmt", "--", self.static("jemalloc"),
                       env={**os.environ, "NMT_LIMIT": "140k"})
        self.assertIn("block != nullptr", done.stderr)

    def test_an_exception_passes_through_a_moved_call(self):
        recording = self.record(self.build("odd", HERE / "odd_allocator.cc"))
        self.assertEqual(by_site(recording)["live-bytes", "site_odd"], 3000)
        self.assertEqual(by_site(recording)["total-blocks", "site_odd"], 2)


class LeftAlone(Embedded):
    def test_each_oddity_is_explained(self):
        for macro, reason in {"UNMOVABLE": "je_malloc cannot be patched, since its start",
                              "BRANCH_INTO_START": "a branch leads into its first bytes",
                              "NO_FREE": "its frees cannot be seen",
                              "INLINED_FREE": "site_odd goes past the entry points",
                              "LEAF_FREE": "callers of je_free may rely on registers"}.items():
            with self.subTest(macro):
                recording = self.record(self.build(macro, HERE / "odd_allocator.cc", f"-D{macro}"))
                self.assertRegex(notes(recording), f"in {macro} is not counted: .*{reason}")
                self.assertEqual(by_site(recording), {})

    def test_stripped(self):
        for allocator in ALLOCATORS:
            with self.subTest(allocator):
                recording = self.record(self.program(f"bare-{allocator}", archive(allocator), "-s"))
                self.assertRegex(notes(recording), f"{allocator} in bare-.* the file is stripped")

    def test_a_child(self):
        done = attempt(NMT, "run", "-o", self.folder / "child.nmt", "--",
                       "sh", "-c", f"exec {self.hidden('jemalloc')}")
        self.assertRegex(" ".join(done.stderr.split()),
                         "jemalloc in libjemalloc-user.so is not counted: .*`nmt attach`")

    def test_a_plain_preload(self):
        folder = self.folder / "kept"
        run(self.static("tcmalloc"), env={"LD_PRELOAD": str(BUILD / "lib/libnmt-preload.so"),
                                          "NMT_KEEP": "1", "NMT_DIR": str(folder)})
        ledger, = folder.glob("*.ledger")
        self.assertRegex(notes(ledger), "tcmalloc in tcmalloc is not counted: .*`nmt run`")

    def test_nothing_is_said_of_a_shared_allocator_or_of_nmt_itself(self):
        shared = self.program("shared", "-Wl,--no-as-needed", "-ljemalloc")
        for command in [shared], [NMT, "--version"]:
            self.assertNotIn("not counted", notes(self.record(*command)))
