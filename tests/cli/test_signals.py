"""Each signal reaches the program under `nmt run` once."""

import contextlib
import ctypes
import os
import pty
import shlex
import signal
import subprocess
from pathlib import Path
from signal import SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGRTMAX, SIGRTMIN, SIGSTOP, SIGTERM, SIGTSTP

from driver import NMT, CliTest, children_of, state_of


class SignalTest(CliTest):
    def launch(self, *arguments, shell=False):
        """Runs the listener on a terminal. Its session's leader is nmt, or a shell."""
        command = [NMT, "run", "-qo", "/dev/null", str(self.build(source="listener.c")), *arguments]
        os.mkfifo(fifo := self.folder / "heard")
        self.leader, terminal = pty.fork()
        if self.leader == 0:
            for number in SIGINT, SIGTSTP:
                signal.signal(number, signal.SIG_DFL)
            if shell:
                os.execvpe("sh", ["sh", "-i"], self.env)
            os.dup2(os.open(fifo, os.O_WRONLY), 1)
            os.execve(NMT, command, self.env)
        self.terminal = os.fdopen(terminal, "wb", buffering=0)
        self.addCleanup(os.waitpid, self.leader, 0)
        self.addCleanup(self.terminal.close)
        if shell:
            self.terminal.write(f"{shlex.join(command)} >{fifo}\n".encode())
        self.heard = fifo.open()
        self.addCleanup(self.heard.close)
        self.program = int(self.heard.readline())
        [self.run_pid] = children_of(self.leader) if shell else [self.leader]
        [self.witness] = set(children_of(self.run_pid)) - {self.program}
        self.addCleanup(self.end)

    def end(self):
        program, nmt = self.program, self.run_pid
        for pid, number in (program, SIGQUIT), (program, SIGCONT), (nmt, SIGCONT):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)
        self.wait_until(lambda: state_of(self.run_pid) in "ZX")

    def expect(self, *signals, value=0):
        """nmt relays in order, so a surplus signal would come before the marker."""
        for number in signals:
            self.assertEqual(self.heard.readline(), f"{number:d} {value}\n")
        os.kill(self.run_pid, SIGRTMAX)
        self.assertEqual(self.heard.readline(), f"{SIGRTMAX:d} 0\n")

    def wait_for_state(self, state):
        self.wait_until(lambda: state_of(self.run_pid) == state_of(self.program) == state)

    def test_to_the_group_and_to_nmt_alone(self):
        self.launch()
        self.assertEqual(os.getpgid(self.program), self.run_pid)
        for number in SIGTERM, SIGHUP, SIGRTMIN:
            for send in os.killpg, os.kill, os.killpg:
                send(self.run_pid, number)
                self.expect(number)

    def test_to_each_process_in_turn(self):
        self.launch()
        os.kill(self.run_pid, SIGSTOP)  # so that a slow sender cannot fail the test
        self.wait_until(lambda: state_of(self.run_pid) == "T")
        for pid in self.run_pid, self.program, self.witness:
            os.kill(pid, SIGTERM)
        os.kill(self.run_pid, SIGCONT)
        self.expect(SIGTERM)

    def test_real_time_signals_keep_their_count_and_values(self):
        self.launch()
        for send in os.killpg, os.kill:
            for _ in range(300):
                send(self.run_pid, SIGRTMIN)
            self.expect(*[SIGRTMIN] * 300)
        ctypes.CDLL(None).sigqueue(self.run_pid, int(SIGRTMIN), ctypes.c_void_p(42))
        self.expect(SIGRTMIN, value=42)

    def test_ctrl_c_and_a_hang_up(self):
        self.launch()
        self.terminal.write(b"\x03")
        self.expect(SIGINT)
        self.terminal.close()
        self.expect(SIGHUP)

    def test_a_program_that_left_the_group(self):
        self.launch("leave")
        os.killpg(self.run_pid, SIGTERM)
        self.expect(SIGTERM)
        self.terminal.write(b"\x03")
        self.expect(SIGINT)

    def stop_and_resume(self):
        for _ in range(3):
            self.terminal.write(b"\x1a")
            self.wait_for_state("T")
            self.terminal.write(b"fg\n")
            self.wait_for_state("S")
            self.terminal.write(b"\x03")
            self.expect(SIGINT)

    def test_ctrl_z_and_fg(self):
        self.launch(shell=True)
        self.stop_and_resume()

    def test_ctrl_z_and_fg_outside_the_group(self):
        self.launch("leave", shell=True)
        self.stop_and_resume()

    def test_a_stopped_or_dead_witness_holds_nothing_up(self):
        self.launch()
        for number in SIGSTOP, signal.SIGKILL:
            os.kill(self.witness, number)
            os.kill(self.run_pid, SIGTERM)
            self.expect(SIGTERM)

    def test_the_witness_is_apart_from_nmt_and_ends_with_it(self):
        self.launch()
        self.expect()
        witness = Path(f"/proc/{self.witness}")
        for name in "comm", "cmdline":
            self.assertEqual((witness / name).read_text().strip("\0\n"), "signal-witness")
        os.kill(self.run_pid, SIGQUIT)
        self.wait_until(lambda: state_of(self.run_pid) == "Z")
        self.assertFalse(witness.exists())

    def test_the_witness_holds_no_stream(self):
        script = "echo $$; exec >&-; read line"
        run, _ = self.start(NMT, "run", "-o", "/dev/null", "sh", "-c", script)
        self.assertEqual(run.stdout.read(), b"")
        self.assertRaises(subprocess.TimeoutExpired, run.wait, 0)
