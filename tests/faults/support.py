"""What the tests of faults add to the driver. Every program runs untracked first."""

import json
import os
import select
import shutil
import signal
import timeit
from pathlib import Path

import isolation
from driver import NMT, PRELOAD, CliTest

HERE = Path(__file__).resolve().parent
SOURCES = HERE / "programs"
PROGRAMS = Path(os.environ["NMT_TEST_PROGRAMS"])
TREE = Path(NMT).resolve().parent.parent  # with bin and lib
SHM = Path("/dev/shm")
KIB, MIB = 1 << 10, 1 << 20
KEPT = 70000  # by keep() in program.h
UNSUPPORTED = 77  # the status of REQUIRE() in program.h


def outcome(result):
    return result.returncode, result.stdout, result.stderr


class FaultTest(CliTest):
    def setUp(self):
        super().setUp()
        self.prefix = TREE

    # What a test may need

    def slowdown(self):
        """1, or up to 20 where a process takes that many times longer to start, as in QEMU."""
        seconds = min(timeit.repeat(lambda: self.call("bash", "-c", "env true"), number=1))
        return min(max(1, int(seconds / 0.005)), 20)

    def need(self, tool):
        if not shutil.which(tool):
            self.skipTest(f"needs {tool}")

    def need_root(self):
        if os.geteuid() != 0:
            self.skipTest("needs root, to be other users")

    def open_to_all(self):
        """Lets other users run nmt and the programs, and write to NMT_DIR."""
        self.need("setpriv")
        self.prefix = isolation.public_copy(NMT, self.folder).parent.parent
        self.ledgers.mkdir()
        self.ledgers.chmod(0o1777)

    def private_shm(self, size_bytes):
        """From now on, ledgers go to nmt's default folder in a /dev/shm of that size."""
        mount = isolation.private_tmpfs(SHM, size_bytes)
        try:
            mount.__enter__()
        except OSError as error:
            self.skipTest(f"needs a mount namespace: {error}")
        self.addCleanup(mount.__exit__, None, None, None)
        del self.env["NMT_DIR"]

    # Programs

    def program(self, name):
        if not (self.folder / name).exists():
            shutil.copy(PROGRAMS / name, self.folder)
        return self.folder / name

    def compile(self, source, name, *flags, compiler=os.environ["CC"]):
        """Unlike build(), puts the flags after the source, where libraries must be."""
        self.call(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", SOURCES / source, *flags,
                  "-o", name)
        return self.folder / name

    def link(self, *flags):
        """Builds linked.c with the flags of pkg-config. Returns its untracked twin, and it."""
        self.need("pkg-config")
        is_static = any(flag.startswith("-static") for flag in flags)
        tree = Path(NMT).resolve().parent.parent
        [package] = [*tree.glob("nmt.pc"), *tree.glob("lib/pkgconfig/nmt.pc")]
        # A build tree has the libraries of an installed one, but not its headers.
        words = self.call(
            "pkg-config", "--cflags", "--libs", *["--static"] * is_static, package,
            f"--define-variable=prefix={tree}",
            f"--define-variable=includedir={HERE.parent.parent / 'core/include'}").stdout.split()
        flags = [*flags, *words, *[f"-Wl,-rpath,{self.prefix}/lib"] * (not is_static)]
        return (self.compile("linked.c", "twin", "-DNMT_DISABLE", "-Wl,--as-needed", *flags),
                self.compile("linked.c", "linked", *flags))

    # Running them

    def shim(self):
        return self.prefix / Path(PRELOAD).resolve().relative_to(TREE)

    def preload(self):
        """A command prefix."""
        return ["env", f"LD_PRELOAD={self.shim()}"]

    def untracked(self, *command, status=0):
        """With no input, a program passes its "wait" steps."""
        result = self.call(*command, status=None)
        if result.returncode == UNSUPPORTED:
            self.skipTest(result.stderr.strip())
        if status is not None:
            self.assertEqual(result.returncode, status, f"untracked: {result.stderr}")
        return result

    def unharmed(self, *command, wrapper=()):
        """The command succeeds, and prints the same, untracked and preloaded."""
        expected = outcome(self.untracked(*wrapper, *command))
        self.assertEqual(outcome(self.call(*wrapper, *self.preload(), *command, status=None)),
                         expected)

    def track(self, *command, wrapper=()):
        """Starts the command preloaded. Returns the process and the first PID that it prints."""
        self.untracked(*wrapper, *command)
        return self.start(*wrapper, *self.preload(), *command)

    def next_pid(self, process):
        return int(process.stdout.readline())

    def finish(self, process):
        process.stdin.close()
        self.assertEqual(process.wait(60), 0)

    def kill(self, pid):
        """Returns once the process, which need not be our child, is dead."""
        handle = os.pidfd_open(pid)
        self.addCleanup(os.close, handle)
        signal.pidfd_send_signal(handle, signal.SIGKILL)
        self.assertTrue(select.select([handle], [], [], 60)[0])

    # Asking nmt

    def summary(self, *target):
        return json.loads(self.nmt("report", *target, "--format", "json", "--summary").stdout)

    def attach(self, pid, status=0):
        result = self.nmt("attach", pid, status=None)
        if "x86-64 build" in result.stderr or "no permission" in result.stderr:
            self.skipTest(result.stderr.strip())
        if status is not None:
            self.assertEqual(result.returncode, status, result.stderr)
        return result

    def assert_report_and_attach_agree(self, pid):
        report, attach = self.nmt("report", pid, status=None), self.attach(pid, status=None)
        self.assertEqual(report.returncode == 0, "already tracked" in attach.stderr,
                         report.stderr + attach.stderr)
