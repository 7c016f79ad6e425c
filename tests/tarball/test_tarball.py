"""The tarball, unpacked on the host, with containers of each glibc in NMT_GLIBCS, oldest first."""

import os
import platform
import re
from pathlib import Path

from support import KEPT, FaultTest
from test_containers import ISOLATED, last_descendant

GLIBCS = [Path(folder) for folder in os.environ["NMT_GLIBCS"].split(":")]
TESTS = Path(__file__).resolve().parent.parent
CONSUMER = TESTS / "packaging/consumer/main.c"
LOADER = f"/lib64/ld-linux-{platform.machine().replace('_', '-')}.so.2"


class TarballTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.call("tar", "xf", os.environ["NMT_TARBALL"])
        [self.prefix] = self.folder.glob("nmt-*")
        if self.call(*ISOLATED, "--ro-bind", "/", "/", "true", status=None).returncode != 0:
            self.skipTest("needs namespaces")

    def nmt(self, *arguments, **options):
        return self.call(self.prefix / "bin/nmt", *arguments, **options)

    def portable(self, source, name, *flags):
        return self.compile(source, name, f"-I{TESTS}/cases", f"-Wl,--dynamic-linker,{LOADER}",
                            *flags)

    def container(self, glibc, program, *options):
        """It holds that glibc and the program, and nothing of the host's."""
        return [*ISOLATED, "--ro-bind", glibc, "/lib64", "--ro-bind", program, "/program",
                "--setenv", "LD_LIBRARY_PATH", "/lib64:/nmt", *options, "/program"]

    def with_libraries(self):
        return "--ro-bind", self.prefix / "lib", "/nmt"

    def test_the_libraries_need_only_the_oldest_glibc(self):
        for name in "libnmt.so", "libnmt-preload.so", "libnmt-hooks.so":
            headers = self.call("readelf", "-dV", self.prefix / "lib" / name).stdout
            self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers))), 28, name)
            self.assertNotRegex(headers, r"RPATH|RUNPATH|GLIBC_PRIVATE|GLIBC_ABI")
            for needed in re.findall(r"NEEDED.*\[(.*)\]", headers):
                self.assertRegex(needed, r"^(libc|libpthread|libdl|libnmt|ld-linux.*)\.so")

    def test_the_host_attaches(self):
        life = self.portable("life.c", "life")
        for glibc in GLIBCS:
            with self.subTest(glibc):
                process, _ = self.start(*self.container(glibc, life), "wait",
                                        *2 * ["keep", "wait"])
                pid = last_descendant(process.pid)
                self.assertIn(" /lib64/libc", Path(f"/proc/{pid}/maps").read_text())
                self.attach(pid)
                self.advance(process)
                self.assertEqual(self.under("keep", pid), KEPT)
                lost = self.nmt("leaks", pid, "--format", "folded", status=1).stdout
                self.assertRegex(lost, rf";keep\S* {KEPT}\n")
                self.nmt("detach", pid)
                self.advance(process)
                self.assertEqual(self.under("keep", pid), KEPT)
                self.finish(process)

    def test_the_host_attaches_to_musl(self):
        life = self.compile("life.c", "life", f"-I{TESTS}/cases", compiler="musl-gcc")
        musl = Path("/lib/ld-musl-x86_64.so.1")
        process, _ = self.start(*ISOLATED, "--ro-bind", musl.resolve(), musl,
                                "--ro-bind", life, "/life", "/life", "wait", "keep", "wait")
        pid = last_descendant(process.pid)
        self.attach(pid)
        self.advance(process)
        self.assertEqual(self.under("keep", pid), KEPT)
        self.finish(process)

    def test_a_build_for_a_later_glibc_refuses_and_does_no_harm(self):
        process, _ = self.start(*self.container(GLIBCS[0], self.portable("life.c", "life")),
                                "wait", "keep", "wait")
        native = TESTS.parent / "build/bin/nmt"
        refusal = self.call(native, "attach", last_descendant(process.pid), status=None).stderr
        self.assertRegex(refusal, "older glibc .* tarball")
        self.advance(process)
        self.finish(process)

    def test_the_shim_is_preloaded(self):
        life = self.portable("life.c", "life")
        for glibc in GLIBCS:
            with self.subTest(glibc):
                command = self.container(glibc, life, *self.with_libraries(), "--setenv",
                                         "LD_PRELOAD", "libnmt-preload.so")
                process, _ = self.start(*command, "keep", "child", "keep", "wait")
                self.assertEqual(self.under("keep", last_descendant(process.pid)), 2 * KEPT)
                self.finish(process)

    def test_a_program_links_the_libraries(self):
        self.env["PKG_CONFIG_PATH"] = str(self.prefix / "lib/pkgconfig")
        flags = self.call("pkg-config", "--cflags", "--libs", "nmt").stdout.split()
        shared = self.portable(CONSUMER, "shared", *flags)
        archive = self.portable(CONSUMER, "archive", "-Wl,-Bstatic", *flags, "-Wl,-Bdynamic")
        for glibc in GLIBCS:
            with self.subTest(glibc):
                command = self.container(glibc, shared, *self.with_libraries())
                self.assertEqual(self.call(*command).stdout, "1000\n")
                self.assertEqual(self.call(*command, "track-process").stdout, "1234\n")
                self.assertEqual(self.call(*self.container(glibc, archive)).stdout, "1000\n")

    def test_the_host_links_the_archive_statically(self):
        program = self.compile(CONSUMER, "static", "-static", f"-I{self.prefix}/include",
                               self.prefix / "lib/libnmt.a", "-Wl,--eh-frame-hdr",
                               compiler="/usr/bin/cc")
        self.assertEqual(self.call(program).stdout, "1000\n")

    def test_the_host_runs_its_own_program(self):
        self.nmt("run", "-o", "r.nmt", "--", "sh", "-c", "exec sort /etc/passwd")
        self.assertRegex(self.summary("r.nmt")["process"]["executable"], "/sort$")
        self.assertGreater(len(self.stacks("r.nmt", "--metric", "total-blocks")), 1)
