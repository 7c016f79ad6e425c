"""Programs of musl: linked, preloaded and attached to, and beside those of glibc."""

import shutil
from pathlib import Path

from driver import children_of
from support import HERE, KEPT, TREE, FaultTest

LIBRARIES = TREE / "lib/nmt/musl"
SHIM = "libnmt-preload.so"
HEADERS = f"-I{HERE.parent.parent / 'core/include'}"
GROWN = 5_000_000  # by the step "grow"
KERNEL_HEADERS = "-idirafter", "/usr/include", "-idirafter", "/usr/include/x86_64-linux-gnu"


class MuslTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.need("musl-gcc")
        if not (LIBRARIES / SHIM).exists():
            self.skipTest("this build has no libraries for musl")

    def musl(self, source, *flags, name=None):
        return self.compile(source, name or f"musl-{Path(source).stem}", *KERNEL_HEADERS, *flags,
                            compiler="musl-gcc")

    def glibc(self, source, *flags):
        return self.compile(source, f"glibc-{Path(source).stem}", *flags, "-ldl", compiler="gcc")

    def record(self, *command):
        (self.folder / "r.nmt").unlink(missing_ok=True)
        result = self.nmt("run", "-q", "-o", "r.nmt", *command)
        self.assertEqual(result.stderr, "")
        return "r.nmt"

    def plugin(self):
        return self.musl("plugin.c", "-shared", "-fPIC", name="plugin.so")

    # Stacks

    def test_stacks_pass_through_libc_to_their_start(self):
        rows = self.stacks(self.record(self.musl("through_libc.c"), "file", "folder", "pattern",
                                       "thread"))
        for function, outer in (("open_file", {"main", "on_thread"}), ("open_folder", {"main"}),
                                ("compile_pattern", {"main"}), ("construct", {"construct"})):
            found = [stack for stack, _ in rows if function in stack]
            self.assertEqual({name for stack in found for name in stack} & outer, outer, rows)
        self.assertEqual([stack[-1] for stack, _ in rows if stack[0] == "[incomplete]"],
                         ["leak"], rows)  # exit() never returns, so its frame cannot be read
        self.assertTrue(any("at_exit" in stack and stack[0] == "[incomplete]" for stack, _ in rows))

    def test_program_without_unwind_tables(self):
        """As BusyBox is built."""
        program = self.musl("through_libc.c", "-Os", "-fno-asynchronous-unwind-tables")
        [stack] = [stack for stack, _ in self.stacks(self.record(program, "file"))
                   if "open_file" in stack]
        self.assertIn("main", stack)
        self.assertNotEqual(stack[0], "[incomplete]")

    def test_plugins_beside_loads_that_fail(self):
        count = 100
        for i in range(count):
            shutil.copy(self.plugin() if i == 0 else self.folder / "plugin.so",
                        self.folder / f"plugin-{i}.so")
        self.musl("plugin.c", "-shared", "-fPIC", "-Dmalloc=absent", name="broken.so")
        recording = self.record(self.musl("through_libc.c"), "loads=3000")
        self.assertEqual(sum(value for stack, value in self.stacks(recording)
                             if {"main", "plugin_entry"} <= set(stack)), count * KEPT)

    def test_allocator_in_the_executable(self):
        """Debian's jemalloc names a few things that musl lacks, and that this does not use."""
        archive = Path(self.call("gcc", "-print-file-name=libjemalloc_pic.a").stdout.strip())
        program = self.musl("life.c", archive, "-Wl,--unresolved-symbols=ignore-all")
        if self.call(program, "keep", status=None).returncode != 0:
            self.skipTest("this jemalloc does not run on musl")
        recording = self.record(program, "keep")
        self.assertEqual(self.under("keep", recording), KEPT)
        self.assertNotIn("not visible", self.nmt("report", recording).stdout)

    def test_scan_for_leaks(self):
        recording = self.record("--leaks", self.musl("life.c"), "keep")
        self.assertEqual(self.under("keep", recording, "--metric", "lost"), KEPT)
        recording = self.record("--leaks", self.musl("through_libc.c"), "file", "pattern")
        lost = {name for stack, _ in self.stacks(recording, "--metric", "lost") for name in stack}
        self.assertFalse(lost & {"open_file", "compile_pattern"})

    # The linked library

    def check_linked(self, *flags):
        program = self.musl("linked.c", HEADERS, *flags)
        for step, outermost in ("charge", "main"), ("thread", "charging_thread"):
            with self.subTest(step):
                self.env.update(NMT_LEVEL="detail", NMT_PUBLISH="1")
                process, pid = self.start(program, step, "wait")
                [(stack, value)] = self.stacks(pid)
                self.finish(process)
                self.assertEqual(value, KEPT)
                self.assertLessEqual({outermost, "charge_outer", "charge_inner"}, set(stack))
                self.assertNotEqual(stack[0], "[incomplete]")
                self.nmt("run", "-q", "-o", f"{step}.nmt", program, step)
                self.assertEqual(self.under("charge_inner", f"{step}.nmt"), KEPT)

    def test_shared_library(self):
        self.check_linked(f"-L{LIBRARIES}", f"-Wl,-rpath,{LIBRARIES}", "-lnmt")

    def test_archive(self):
        self.check_linked(LIBRARIES / "libnmt.a")

    def test_static(self):
        self.check_linked("-static", LIBRARIES / "libnmt.a")

    def test_static_pie(self):
        """Unlike Alpine's compiler, musl-gcc has no option for it."""
        start = Path("/usr/lib/x86_64-linux-musl")
        self.check_linked("-nostartfiles", start / "rcrt1.o", start / "crti.o",
                          LIBRARIES / "libnmt.a", start / "crtn.o",
                          "-Wl,-static,-pie,--no-dynamic-linker")

    def test_plugin_that_links_nmt(self):
        loader = self.musl("loader.c")
        self.env.update(NMT_LEVEL="detail", NMT_PUBLISH="1")
        for flags in [LIBRARIES / "libnmt.a"], [LIBRARIES / "libnmt.so", f"-Wl,-rpath,{LIBRARIES}"]:
            with self.subTest(flags[0].name):
                self.musl("linked_plugin.c", HEADERS, "-shared", "-fPIC", *flags, name="plugin.so")
                _, pid = self.start(loader, "load", "call", "wait")
                self.assertEqual(self.under("call_plugin", pid), KEPT)

    # The choice of shim

    def test_children_of_either_libc(self):
        for parent, child in (self.glibc, self.musl), (self.musl, self.glibc), (self.musl,) * 2:
            launcher, program = parent("launcher.c"), child("through_libc.c")
            for function in "execve", "execvp", "posix_spawn", "system":
                with self.subTest(f"{launcher.name} {function} {program.name}"):
                    self.assertEqual(
                        self.under("construct", self.record(launcher, function, program), "--tree"),
                        10)

    def test_cleared_environment(self):
        self.assertEqual(
            self.under("keep", self.record("env", "-i", self.musl("life.c"), "keep")), KEPT)

    def test_other_preloads_stay(self):
        self.env["LD_PRELOAD"] = "libm.so.6"
        shown = self.nmt("run", "-q", "-o", "r.nmt", self.musl("launcher.c"), "execve",
                         "/usr/bin/env").stdout
        self.assertIn(f"LD_PRELOAD={TREE}/lib/{SHIM}:libm.so.6\n", shown)

    def test_by_its_loader(self):
        command = "/lib/ld-musl-x86_64.so.1", self.musl("life.c"), "keep"
        self.assertEqual(self.under("keep", self.record(*command)), KEPT)

    def test_either_shim_is_harmless_under_the_other_libc(self):
        for shim, build in (LIBRARIES / SHIM, self.glibc), (TREE / "lib" / SHIM, self.musl):
            for command in ((build("through_libc.c"), "file", "thread"),
                            (build("life.c"), "keep", "child", "exec"),
                            (build("launcher.c"), "system", "true")):
                self.assertEqual(self.call("env", f"LD_PRELOAD={shim}", *command).stderr, "")

    def test_build_without_musl(self):
        self.open_to_all()
        shutil.rmtree(self.prefix / "lib/nmt/musl")
        nmt, life = self.prefix / "bin/nmt", self.musl("life.c")
        for command in [life], ["env", life]:
            self.assertIn("musl-gcc", self.call(nmt, "run", *command, status=None).stderr)
        _, pid = self.start(life, "wait")
        self.assertIn("musl-gcc", self.call(nmt, "attach", pid, status=1).stderr)

    # Attaching

    def test_attach_follows_later_plugins(self):
        self.plugin()
        process, pid = self.start(self.musl("loader.c"), "wait", "load", "call", "wait", "call",
                                  "wait")
        self.attach(pid)
        self.advance(process)
        self.assertEqual(self.under("call_plugin", pid), KEPT)
        self.nmt("detach", pid)
        self.advance(process)
        self.assertEqual(self.under("call_plugin", pid), KEPT)
        self.finish(process)

    def test_attach_to_a_container(self):
        """Its image is laid out as Alpine's, and has nothing of nmt's."""
        self.need("bwrap")
        root = self.folder / "root"
        (root / "lib").mkdir(parents=True)
        shutil.copy("/lib/ld-musl-x86_64.so.1", root / "lib")
        shutil.copy(self.musl("life.c"), root / "life")
        command = "bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", root, "/", "/life"
        if self.call(*command, status=None).returncode != 0:
            self.skipTest("needs namespaces")
        process, _ = self.start(*command, "keep", "wait", "grow", "wait")
        [pid] = children_of(*children_of(process.pid))
        self.attach(pid)
        self.advance(process)
        self.assertEqual((self.under("keep", pid), self.under("grow", pid)), (0, GROWN))
        self.finish(process)
