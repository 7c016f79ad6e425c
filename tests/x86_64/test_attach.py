"""nmt attach and nmt detach, on processes that these tests start."""

import ctypes.util
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

from scratch import attempt, run
from tracked import BUILD, NMT, ROUNDS, Case, stacks, total_under

KEPT_BYTES = 1000  # by each thread of attach_target.c


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def state_of(process):
    return Path(f"/proc/{process.pid}/stat").read_text().rpartition(") ")[2][0]


def let_siblings_trace():
    set_ptracer, anybody = 0x59616D61, ctypes.c_long(-1)
    ctypes.CDLL(None).prctl(set_ptracer, anybody, 0, 0, 0)


def has_shim(process):
    return "libnmt-preload" in Path(f"/proc/{process.pid}/maps").read_text()


class Attaching(Case):
    def start(self, mode, *arguments, build=("plain",), prefix=(), **options):
        program = self.compile(build[0], "attach_target.c", *build[1:])
        process = subprocess.Popen([*prefix, program, mode, *arguments], stdin=subprocess.PIPE,
                                   stdout=subprocess.PIPE, bufsize=0, **options)
        self.enter(process)
        self.addCleanup(process.kill)
        self.assertEqual(process.stdout.read(1), b".")
        return process

    def ask(self, process, command):
        process.stdin.write(command)
        self.assertEqual(process.stdout.read(1), command)

    def finish(self, process):
        process.stdin.write(b"q")
        self.assertEqual(process.wait(30), 0)

    def refuses(self, command, pid, reason, *options, **more):
        done = attempt(NMT, command, pid, *options, **more)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertRegex(done.stderr, rf"\Anmt: .*{reason}.*\n\Z")

    def rounds(self, process, threads=1, count=ROUNDS):
        for _ in range(count):
            run(NMT, "attach", process.pid, "--timeout", "60s")
            self.ask(process, b"a")
            self.ask(process, b"a")
            self.assertEqual(total_under("site_kept", stacks(process.pid)), threads * KEPT_BYTES)
            run(NMT, "detach", process.pid, "--timeout", "60s")
            self.ask(process, b"a")
            self.assertEqual(total_under("site_kept", stacks(process.pid, "total-bytes")),
                             2 * threads * KEPT_BYTES)
            self.assertEqual(total_under("site_mapped", stacks(process.pid, "reserved")), 4096)
        self.finish(process)


class Rounds(Attaching):
    def test_blocked_in_read(self):
        self.rounds(self.start("read"))

    def test_all_threads_busy_in_the_allocator(self):
        self.rounds(self.start("allocating"), threads=4)

    def test_registers_errno_and_signal_state_survive(self):
        self.rounds(self.start("computing"))

    def test_nearly_always_in_a_string_function(self):
        self.rounds(self.start("memset"), count=2)

    def test_waiting_calls_do_not_fail(self):
        for mode in "epoll", "sleep":
            with self.subTest(mode):
                self.rounds(self.start(mode), count=3)

    def test_each_way_to_import(self):
        for build in [("lazy", "-Wl,-z,lazy"), ("relro", "-Wl,-z,relro,-z,now"),
                      ("no-plt", "-fno-plt"), ("no-pie", "-no-pie", "-fno-pie")]:
            with self.subTest(build[0]):
                self.rounds(self.start("read", build=build), count=2)

    def test_other_allocators(self):
        for name in "jemalloc", "tcmalloc_minimal", "mimalloc":
            with self.subTest(name):
                library = ctypes.util.find_library(name) or self.skipTest(f"no {name}")
                self.need_library(library)
                process = self.start("allocating", env={**os.environ, "LD_PRELOAD": library})
                self.rounds(process, threads=4, count=2)

    def test_a_sleep_resumes_with_what_is_left(self):
        process = self.enter(subprocess.Popen(["sleep", "1000"], preexec_fn=let_siblings_trace))
        self.addCleanup(process.kill)
        call = Path(f"/proc/{process.pid}/syscall")
        clock_nanosleep, restart_syscall = "230", "219"
        wait_until(lambda: call.read_text()[:3] == clock_nanosleep)
        run(NMT, "attach", process.pid)
        wait_until(lambda: state_of(process) == "S")
        self.assertEqual(call.read_text()[:3], restart_syscall)

    def test_detach_restores_imports_and_protections(self):
        process = self.start("read", build=("relro", "-Wl,-z,relro,-z,now"))

        def read_only_data():
            maps = Path(f"/proc/{process.pid}/maps").read_text().splitlines()
            ranges = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps
                      if " r--p " in line and line.endswith(("/relro", "/libc.so.6"))]
            with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
                return {start: os.pread(memory.fileno(), end - start, start)
                        for start, end in ranges}

        before = read_only_data()
        run(NMT, "attach", process.pid)
        during = read_only_data()
        run(NMT, "detach", process.pid)
        self.assertEqual(before.keys(), during.keys())
        self.assertTrue(before != during)
        self.assertTrue(before == read_only_data())

    def test_the_report_says_from_when_it_counts(self):
        process = self.start("read")
        run(NMT, "attach", process.pid, "--level", "summary")
        self.assertRegex(" ".join(run(NMT, "report", process.pid).split()),
                         r"Attached at 2\d\d\d.*function pointers")

    def test_the_process_survives_if_nmt_is_killed_at_any_moment(self):
        caught = 0
        for delay_us in range(0, 3000, 200):
            process = self.start("computing")
            status = Path(f"/proc/{process.pid}/maps")
            command = [NMT, "attach", str(process.pid)]
            with subprocess.Popen(command, stderr=subprocess.DEVNULL) as nmt:
                size = len(status.read_text())
                while nmt.poll() is None and len(status.read_text()) == size:
                    pass
                time.sleep(delay_us / 1e6)
                nmt.kill()
            caught += nmt.returncode == -signal.SIGKILL
            self.ask(process, b"a")
            self.finish(process)
        self.assertGreater(caught, 0)

    @unittest.skipUnless(shutil.which("redis-server"), "no Redis")
    def test_redis_under_load(self):
        path = str(self.folder / "redis.socket")
        server = self.enter(subprocess.Popen(
            ["redis-server", "--port", "0", "--unixsocket", path, "--save", ""], cwd=self.folder,
            stdout=subprocess.DEVNULL, preexec_fn=let_siblings_trace))
        self.addCleanup(server.kill)
        client = self.enter(socket.socket(socket.AF_UNIX))
        wait_until(lambda: client.connect_ex(path) == 0)
        replies, done, counts = self.enter(client.makefile("rb")), threading.Event(), []

        def load():
            while not done.is_set():
                client.sendall(b"RPUSH list value\r\n" * 100)
                counts.extend(int(replies.readline()[1:]) for _ in range(100))

        loader = threading.Thread(target=load)
        loader.start()
        try:
            for _ in range(ROUNDS):
                run(NMT, "attach", server.pid, "--timeout", "60s")
                seen = len(counts)
                wait_until(lambda: len(counts) > seen + 200)
                run(NMT, "detach", server.pid, "--timeout", "60s")
        finally:
            done.set()
            loader.join()
        self.assertTrue(counts == list(range(1, len(counts) + 1)))
        self.assertGreater(total_under("aeMain", stacks(server.pid, "total-blocks")), 100)


class Plugins(Attaching):
    def check(self, target):
        rows = stacks(target)
        self.assertEqual(total_under("site_constructor", rows), 11)
        self.assertEqual(total_under("site_plugin", rows), 230)

    def plugins(self):
        for name, *options in [("lazy.so", "-Wl,-z,lazy"), ("relro.so", "-Wl,-z,relro,-z,now"),
                               ("no-plt.so", "-fno-plt")]:
            with self.subTest(name):
                yield self.library(name, "plugin.c", *options)

    def test_loaded_while_attached(self):
        for plugin in self.plugins():
            for command in b"p", b"d":
                process = self.start("read", plugin)
                run(NMT, "attach", process.pid)
                self.ask(process, command)
                self.check(process.pid)

    def test_deep_binding_under_nmt_run(self):
        for plugin in self.plugins():
            self.check(self.record(self.compile("plain", "attach_target.c"), "read", plugin,
                                   input="dq"))

    def test_a_deep_plugin_keeps_its_own_allocator(self):
        plugin = self.library("own.so", "plugin.c", "-DOWN_MALLOC", "-fno-builtin", "-Wl,-z,lazy")
        program = self.compile("plain", "attach_target.c")
        recording = self.record(program, "read", plugin, input="dq")
        self.assertEqual(total_under("site_plugin", stacks(recording)), 0)

    def test_lazy_imports_over_another_allocator(self):
        """A deep plugin binds to glibc's malloc, which is not the process's; any other to that."""
        library = ctypes.util.find_library("jemalloc") or self.skipTest("no jemalloc")
        plugin = self.library("lazy.so", "plugin.c", "-Wl,-z,lazy")
        for command, counted in (b"p", 230), (b"d", 0):
            process = self.start("read", plugin, env={**os.environ, "LD_PRELOAD": library})
            run(NMT, "attach", process.pid)
            self.ask(process, command)
            self.assertEqual(total_under("site_plugin", stacks(process.pid)), counted)


class Refusals(Attaching):
    def unharmed(self, process, reason, *options, **more):
        self.refuses("attach", process.pid, reason, *options, **more)
        self.assertFalse(has_shim(process))
        self.finish(process)

    def check_no_safe_point(self, mode, reason):
        process = self.start(mode)
        wait_until(lambda: state_of(process) == "S")
        self.unharmed(process, f"no safe point.*{reason}", "--timeout", "0.1s")

    def test_no_safe_point_in_a_handler(self):
        self.check_no_safe_point("handler", "signal handler")

    def test_no_safe_point_in_the_loader(self):
        self.check_no_safe_point("loader", "dynamic loader")

    def test_an_operation_from_the_last_attachment(self):
        process = self.start("read")
        run(NMT, "attach", process.pid)
        self.ask(process, b"s")
        run(NMT, "detach", process.pid, "--timeout", "200ms")
        self.refuses("attach", process.pid, "still inside nmt", "--timeout", "200ms")
        self.ask(process, b"g")
        self.rounds(process, threads=2, count=1)

    def test_a_write_is_not_cut_short(self):
        process = self.start("write", stderr=subprocess.PIPE)
        wait_until(lambda: state_of(process) == "S")
        self.refuses("attach", process.pid, "transfer", "--timeout", "0.1s")
        process.communicate(b"q")
        self.assertEqual(process.returncode, 0)

    def test_static_program(self):
        self.unharmed(self.start("read", build=("static", "-static")), "statically linked")

    def test_32_bit_program(self):
        source, program = self.folder / "pause.s", self.folder / "pause"
        source.write_text(".globl _start\n_start: mov $29, %eax\nint $0x80\n")
        run("cc", "-m32", "-nostdlib", "-static", source, "-o", program)
        try:
            process = self.enter(subprocess.Popen([program]))
        except OSError:
            self.skipTest("the kernel runs no 32-bit programs")
        self.addCleanup(process.kill)
        wait_until(lambda: state_of(process) == "S")
        self.refuses("attach", process.pid, "32-bit")

    def test_ended_and_unknown_processes(self):
        process = self.start("read")
        process.kill()
        wait_until(lambda: state_of(process) == "Z")
        self.refuses("attach", process.pid, "has ended")
        beyond_any_pid = 2**22 + 1
        self.refuses("attach", beyond_any_pid, "no process")

    def said_while(self, last_step):
        """To attachments at about the time when a large process gives up its memory."""
        holder = "import os; held = bytearray(256 << 20); os.write(1, b'.'); os.read(0, 1); "
        said = ""
        for milliseconds in range(16):
            with subprocess.Popen([sys.executable, "-c", holder + last_step], stdin=subprocess.PIPE,
                                  stdout=subprocess.PIPE, preexec_fn=let_siblings_trace) as process:
                process.stdout.read(1)
                timer = threading.Timer(milliseconds / 1000, process.stdin.close)
                timer.start()
                said += attempt(NMT, "attach", process.pid).stderr
                timer.join()
                process.kill()
        return said

    def test_an_exit_is_not_taken_for_a_lack_of_permission(self):
        said = self.said_while("os._exit(0)")
        self.assertIn("has ended", said)
        self.assertNotIn("permission", said)

    def test_nor_is_an_exec(self):
        said = self.said_while("os.execlp('sleep', 'sleep', '1000')")
        self.assertIn("attached to", said)
        self.assertNotIn("permission", said)

    def test_stopped_process(self):
        process = self.start("read")
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: state_of(process) == "T")
        self.refuses("attach", process.pid, "is stopped")
        wait_until(lambda: state_of(process) == "T")
        process.send_signal(signal.SIGCONT)
        self.finish(process)

    def test_traced_process(self):
        process = self.start("read")
        ptrace_seize = 0x4206
        self.assertEqual(ctypes.CDLL(None).ptrace(ptrace_seize, process.pid, None, None), 0)
        self.unharmed(process, f"already traced by process {os.getpid()}")

    def test_seccomp_filter(self):
        process = self.start("filtered")
        self.ask(process, b".")
        self.refuses("attach", process.pid, "--despite-seccomp")
        run(NMT, "attach", process.pid, "--despite-seccomp")
        self.ask(process, b"a")
        self.assertEqual(total_under("site_kept", stacks(process.pid)), KEPT_BYTES)

    def test_seccomp_filter_before_linux_5_9(self):
        """Its status has no count of filters."""
        process = self.start("filtered")
        self.ask(process, b".")
        script = """grep -v Seccomp_filters /proc/$1/status >$2 &&
                    mount --bind $2 /proc/$1/status && echo mounted && exec $0 attach $1"""
        with tempfile.NamedTemporaryFile() as status:
            result = subprocess.run(
                ["unshare", "--mount", "sh", "-c", script, NMT, str(process.pid), status.name],
                capture_output=True, text=True)
        if "mounted" not in result.stdout:
            self.skipTest(f"needs a mount namespace: {result.stderr.strip()}")
        self.assertIn("--despite-seccomp", result.stderr)

    def test_tracked_processes(self):
        process = self.start("read")
        self.refuses("detach", process.pid, "not attached")
        run(NMT, "attach", process.pid)
        self.refuses("attach", process.pid, "already tracked")
        run(NMT, "detach", process.pid)
        self.refuses("detach", process.pid, "not attached")

        shim = str(BUILD / "lib/libnmt-preload.so")
        preloaded = self.start("read", env={**os.environ, "LD_PRELOAD": shim})
        self.refuses("attach", preloaded.pid, "already tracked")
        self.refuses("detach", preloaded.pid, "from its start")
        self.finish(preloaded)
        linked = ("linked", "-Wl,--no-as-needed", BUILD / "lib/libnmt.so",
                  f"-Wl,-rpath,{BUILD}/lib")
        self.unharmed(self.start("read", build=linked), "links libnmt")

    @unittest.skipUnless(os.geteuid() == 0, "needs to be two users")
    def test_permissions(self):
        nobody = 65534
        self.folder.chmod(0o755)
        self.compile("plain", "attach_target.c")
        done = attempt("setpriv", "--bounding-set=-sys_ptrace", NMT, "attach",
                       self.start("read", user=nobody).pid)
        self.assertRegex(done.stderr, "no permission.*CAP_SYS_PTRACE")

        (self.folder / "open").mkdir()
        (self.folder / "open").chmod(0o1777)
        private = self.folder / "private"
        private.mkdir(0o700)
        for part in "bin/nmt", "lib/libnmt-preload.so":
            (private / part).parent.mkdir()
            shutil.copy(BUILD / part, private / part)
        process = self.start("read", user=nobody)
        run(private / "bin/nmt", "attach", process.pid, env={"NMT_DIR": self.folder / "open"})
        self.finish(process)
