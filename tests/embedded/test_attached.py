"""Embedded allocators under `nmt attach` and `nmt detach`."""

import os
import signal
import subprocess
from pathlib import Path

from hosts import ALLOCATORS, HERE, Embedded, by_site, notes, report
from scratch import attempt, run
from tracked import BUILD, NMT, ROUNDS
from test_attach import let_siblings_trace, wait_until


def code_of(process, name):
    """The executable bytes of a module, as they are in memory."""
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines():
            if line.endswith(name) and " r-xp " in line:
                start, end = (int(word, 16) for word in line.split()[0].split("-"))
                return os.pread(memory.fileno(), end - start, start)
    raise AssertionError(f"{name} is not mapped")


class Attached(Embedded):
    def start(self, program, mode="commands", **variables):
        process = self.enter(subprocess.Popen(
            [program, mode], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
            env={**os.environ, **variables}, preexec_fn=let_siblings_trace))
        self.addCleanup(process.kill)
        self.assertEqual(process.stdout.read(1), b".")
        return process

    def ask(self, process, commands):
        for command in commands:
            process.stdin.write(command.encode())
            self.assertEqual(process.stdout.read(1).decode(), command)

    def finish(self, process):
        process.stdin.write(b"q")
        self.assertEqual(process.wait(30), 0)

    def rounds(self, allocator, program, module):
        expected = self.expected(allocator)
        process = self.start(program)
        self.ask(process, "uttt")
        original = code_of(process, module)
        for _ in range(ROUNDS):
            run(NMT, "attach", process.pid, "--timeout", "60s")
            self.assertNotEqual(code_of(process, module), original)
            self.ask(process, "u")
            run(NMT, "detach", process.pid, "--timeout", "60s")
            self.assertTrue(code_of(process, module) == original)
            self.ask(process, "u")
            self.assertEqual(by_site(process.pid), expected)
            self.assertEqual(report(process.pid)["losses"]["unseen_frees"], 0)
        self.finish(process)

    def test_in_the_executable_while_threads_allocate(self):
        for allocator in ALLOCATORS:
            with self.subTest(allocator):
                self.rounds(allocator, self.static(allocator), f"/{allocator}")

    def test_hidden_in_a_library_while_threads_allocate(self):
        self.rounds("jemalloc", self.hidden("jemalloc"), "-user.so")

    def test_a_process_that_never_waits(self):
        process = self.start(self.static("jemalloc"), "busy")
        run(NMT, "attach", process.pid, "--timeout", "60s")
        while report(process.pid)["totals"]["total_blocks"] == 0:
            self.assertIsNone(process.poll())
        run(NMT, "detach", process.pid, "--timeout", "60s")

    def test_a_preloaded_process(self):
        expected = self.expected("jemalloc")
        process = self.start(self.static("jemalloc"), NMT_LEVEL="detail",
                             LD_PRELOAD=str(BUILD / "lib/libnmt-preload.so"))
        self.assertIn("is not counted", notes(process.pid))
        run(NMT, "attach", process.pid)
        self.ask(process, "u")
        self.assertEqual(by_site(process.pid), expected)
        self.assertIn("is counted only since `nmt attach`", notes(process.pid))
        self.assertNotRegex(notes(process.pid), "is not counted|not visible")
        self.assertIn("already tracked", attempt(NMT, "attach", process.pid).stderr)
        self.finish(process)

    def test_a_signal_handler_that_will_return_into_the_jump(self):
        process = self.start(self.static("jemalloc"))
        original = code_of(process, "/jemalloc")
        self.ask(process, "p")
        run(NMT, "attach", process.pid, "--timeout", "0.5s")
        self.assertIn("one was at the very start of an entry point", notes(process.pid))
        self.assertTrue(code_of(process, "/jemalloc") == original)
        self.ask(process, "r")
        run(NMT, "attach", process.pid)
        self.ask(process, "u")
        self.assertEqual(by_site(process.pid)["live-bytes", "site_after_throw"], 777)
        self.finish(process)

    def test_a_thread_that_stops_late_does_not_wait_for_the_next_try(self):
        process = self.start(self.static("jemalloc"))
        self.ask(process, "v")
        tasks = Path(f"/proc/{process.pid}/task")
        main = tasks / str(process.pid)
        [late] = set(tasks.iterdir()) - {main}

        def is_traced(task):
            return "TracerPid:\t0\n" not in (task / "status").read_text()

        attach = self.enter(subprocess.Popen([NMT, "attach", str(process.pid), "--timeout", "60s"]))
        wait_until(lambda: is_traced(late) and not is_traced(main))  # the first try has failed
        os.kill(int((late / "children").read_text()), signal.SIGKILL)
        self.assertEqual(process.stdout.read(1), b"n")
        self.assertEqual(attach.wait(60), 0)
        self.ask(process, "u")
        self.assertEqual(by_site(process.pid), self.expected("jemalloc"))

    def test_an_attach_that_is_killed_half_way_is_told_and_can_be_repeated(self):
        process = self.start(self.static("jemalloc"))
        original = code_of(process, "/jemalloc")
        killer = self.library("killer.so", HERE / "killer.c")
        done = attempt(NMT, "attach", process.pid, variables={"LD_PRELOAD": str(killer)})
        self.assertEqual(done.returncode, -signal.SIGKILL)
        self.assertTrue(code_of(process, "/jemalloc") != original)
        self.assertIn("has not finished patching", notes(process.pid))
        run(NMT, "attach", process.pid)
        self.assertNotIn("has not finished", notes(process.pid))
        self.ask(process, "u")
        self.assertEqual(by_site(process.pid), self.expected("jemalloc"))
        self.finish(process)
