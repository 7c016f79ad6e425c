"""Under `nmt run`, children stay tracked whatever environment a launcher gives them."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["NMT_BUILD_FOLDER"])
NMT = BUILD / "bin/nmt"
SHIM = BUILD / "lib/libnmt-preload.so"
LAUNCHER = BUILD / "tests/preload/case_launcher"
STATIC = BUILD / "tests/preload/case_static_launcher"
KEPT = 70000  # by site_child()


class Launchers(unittest.TestCase):
    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)

    def call(self, *command):
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=60,
                              env={"PATH": os.environ["PATH"], "NMT_DIR": self.folder / "ledgers"})
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def record(self, *command, options=()):
        return self.call(NMT, "run", "-o", "r.nmt", *options, "--", *command)

    def kept(self):
        """By site_child(), in all processes."""
        report = self.call(NMT, "report", "--tree", "r.nmt", "--format=folded").stdout
        return sum(int(line.split()[-1]) for line in report.splitlines() if "site_child" in line)

    def check_followed(self, *command):
        run = self.record(*command)
        self.assertEqual(run.stdout, self.call(*command).stdout)
        self.assertEqual(self.kept(), KEPT, run.stderr)
        self.assertNotIn("Not tracked", run.stderr)

    def test_each_way_to_launch_with_each_environment(self):
        for function in "execve", "fexecve", "vfork", "posix_spawn", "system", "popen":
            for variables in ([], ["A=1", "LD_PRELOAD=", "Z='"], ["LD_PRELOAD=libm.so.6", "Z=2"],
                              ["LD_PRELOAD=libjemalloc.so.2", "NMT_DEPTH=5"]):
                with self.subTest(function=function, variables=variables):
                    self.check_followed(LAUNCHER, function, LAUNCHER, *variables)

    def test_a_large_environment_on_a_small_stack(self):
        command = LAUNCHER, "small_stack", LAUNCHER, *(f"V{i}=1" for i in range(20_000))
        run = self.record(*command)
        self.assertEqual(run.stdout, self.call(*command).stdout)
        self.assertEqual(self.kept(), 2 * KEPT, run.stderr)

    def test_no_environment_at_all(self):
        self.check_followed(LAUNCHER, "null", LAUNCHER)

    def test_one_launcher_after_another(self):
        self.check_followed("env", "-i", "A=1", "/bin/sh", "-c", f"/usr/bin/env -u A {LAUNCHER}; :")

    def test_an_allocator_in_front(self):
        run = self.record("sh", "-c", f"LD_PRELOAD=libjemalloc.so.2:$LD_PRELOAD exec {LAUNCHER}")
        self.assertIn(f"LD_PRELOAD=libjemalloc.so.2:{SHIM}\n", run.stdout)
        self.assertEqual(self.kept(), KEPT)
        self.assertIn("libjemalloc", self.call(NMT, "report", "r.nmt", "--format=json").stdout)

    def test_the_kernels_copy_of_the_environment_has_no_empty_entry(self):
        run = self.record("env", "-i", "LD_PRELOAD=libm.so.6", "Z=1", "/bin/cat",
                          "/proc/self/environ")
        entries = run.stdout.split("\0")[:-1]
        self.assertLess({"LD_PRELOAD=libm.so.6", "Z=1"}, set(entries))
        self.assertEqual([entry for entry in entries if "=" not in entry], [])

    def test_the_runs_settings_reach_the_child(self):
        self.record("env", "-i", LAUNCHER, options=["--depth=1"])
        folded = self.call(NMT, "report", "r.nmt", "--format=folded").stdout
        self.assertIn("site_child", folded)
        self.assertNotIn("main", folded)

    def test_an_environment_that_only_just_fits(self):
        library, longest_bytes = "libm.so.6", 32 * os.sysconf("SC_PAGESIZE")
        if 2 * longest_bytes > os.sysconf("SC_ARG_MAX"):
            self.skipTest("with these pages, all entries together reach their limit first")
        entry = "LD_PRELOAD=".ljust(longest_bytes - 1 - len(library), ":") + library
        run = self.record(LAUNCHER, "posix_spawn", LAUNCHER, entry)
        self.assertEqual(run.stdout, entry + "\n")
        self.assertIn(f"Not tracked: {LAUNCHER} did not load nmt", self.notes(run))

    def test_outside_a_run_nothing_is_added(self):
        self.call("env", f"LD_PRELOAD={SHIM}", "env", "-i", "/bin/sh", "-c",
                  "! grep libnmt /proc/$$/maps")

    @staticmethod
    def notes(run):
        return " ".join(run.stderr.split())

    def test_a_static_child_is_named_and_gets_no_additions(self):
        for function in "execve", "fexecve", "vfork", "posix_spawn", "system":
            with self.subTest(function):
                command = LAUNCHER, function, STATIC, "A=1"
                run = self.record(*command)
                self.assertEqual(run.stdout, self.call(*command).stdout)
                self.assertIn(f"Not tracked: {STATIC} is statically linked", self.notes(run))
                self.assertEqual(run.stderr.count("Not tracked"), 1)
                self.assertEqual(list(self.folder.glob("ledgers/run-*")), [])

    def test_a_failed_exec_names_nothing(self):
        shutil.copyfile(STATIC, self.folder / "forbidden")
        self.assertNotIn("Not tracked", self.record("sh", "-c", "./forbidden; :").stderr)

    def test_what_a_static_launcher_starts_is_named_if_it_lasts(self):
        script = self.folder / "script"
        script.write_text("#!/bin/sh\n/bin/sleep 2\n")
        script.chmod(0o755)
        run = self.record("sh", "-c", f"{STATIC} vfork {script}; :")
        self.assertRegex(self.notes(run), r"Not tracked: \S*/sleep did not load nmt")

    def test_an_exec_in_a_chroot_is_told(self):
        if os.geteuid() != 0:
            self.skipTest("needs root, for chroot")
        shutil.copy(STATIC, self.folder / "jailed")
        run = self.record("sh", "-c", "chroot . /jailed; :")
        self.assertIn("Not tracked: the program that `chroot . /jailed`", self.notes(run))

    def test_a_child_that_the_loader_takes_for_privileged_gets_no_additions(self):
        if os.geteuid() != 0 or not shutil.which("setpriv"):
            self.skipTest("needs root and setpriv, to change the effective group")
        run = self.record("env", "-i", shutil.which("setpriv"), "--egid=1", "--keep-groups",
                          LAUNCHER)
        self.assertEqual(run.stdout, "")
        self.assertIn(f"Not tracked: {LAUNCHER}", self.notes(run))

    def test_without_following_nothing_is_added_or_named(self):
        run = self.record("sh", "-c", f"{STATIC} >/dev/null; env -i {LAUNCHER}; sleep 1; :",
                          options=["--no-follow"])
        self.assertEqual((run.stdout, self.kept()), ("", 0))
        self.assertNotIn("Not tracked", run.stderr)
