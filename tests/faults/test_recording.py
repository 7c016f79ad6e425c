"""`nmt run` records every child of a server that forks for each request, and compactly."""

import shutil
import time

from driver import NMT
from support import KEPT, MIB, FaultTest


class RecordingTest(FaultTest):
    def check(self, step):
        # No child waits over 10 s for its turn, and a slow machine cannot record 400 by then.
        requests, shm_bytes = (400, 64 * MIB) if self.slowdown() < 4 else (40, 16 * MIB)
        self.private_shm(shm_bytes)
        self.need("sqlite3")
        command = [self.program("server"), "churn=20000", f"{step}={requests}"]
        self.untracked(*command)
        self.nmt("run", "-q", "-o", "r.nmt", *command)
        pids = self.sql("r.nmt", "SELECT DISTINCT pid FROM snapshot ORDER BY pid")
        self.assertEqual(len(pids), requests + 1)
        self.assertLessEqual((self.folder / "r.nmt").stat().st_size / MIB, 20)
        pids.remove(str(self.summary("r.nmt")["process"]["pid"]))
        for pid in pids[0], pids[-1]:
            self.assertEqual(self.under("keep", "r.nmt", "--process", pid), KEPT)

    def test_children_in_turn(self):
        self.check("in-turn")

    def test_children_at_once(self):
        self.check("at-once")

    def test_children_that_exec(self):
        self.check("by-exec")

    def start_run(self, *steps):
        process, pid = self.start(NMT, "run", "-q", "-o", "r.nmt", self.program("life"), *steps)
        time.sleep(1.5)  # nmt looks five times a second
        return process, pid

    def test_ledgers_removed_meanwhile(self):
        process, _ = self.start_run("keep", "wait", "keep")
        shutil.rmtree(self.ledgers)
        self.finish(process)
        self.assertEqual(self.under("keep", "r.nmt"), 2 * KEPT)

    def test_ledger_that_is_half_made_when_nmt_looks(self):
        """It has the name of the one from before the exec, and is not yet locked or mapped."""
        self.need("strace")
        self.nmt("run", "-q", "-o", "r.nmt", "strace", "-D", "-o", "calls", "-e", "trace=flock",
                 "-e", "inject=flock:delay_enter=700000", self.program("life"), "keep")
        self.assertRegex((self.folder / "calls").read_text(), r"LOCK_EX\) .*DELAYED")
        self.assertEqual(self.under("keep", "r.nmt"), KEPT)

    def test_child_without_a_ledger(self):
        process, pid = self.start_run("fileless-child", "keep", "wait")
        self.finish(process)
        self.assertEqual(self.under("keep", "r.nmt", "--process", pid), KEPT)
