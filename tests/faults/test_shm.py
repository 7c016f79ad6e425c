"""Ledgers leave the host its shared memory."""

import os
import shutil

from support import KEPT, MIB, SHM, FaultTest

CACHED = 100 * 1000  # by the step "cache"


def used_bytes():
    return shutil.disk_usage(SHM).used


class ShmTest(FaultTest):
    def start_workers(self, count):
        process, first = self.track(self.program("server"), "churn=20000", f"workers={count}",
                                    "wait")
        pids = {first, *(self.next_pid(process) for _ in range(count))}
        return sorted(pids - {process.pid})

    def assert_readable(self, pids):
        self.assertEqual([self.under("keep", pid) for pid in pids], [KEPT] * len(pids))

    def test_workers_take_a_quarter(self):
        self.private_shm(64 * MIB)
        workers = self.start_workers(100)
        self.assertLessEqual(used_bytes() / MIB, 16)
        self.assert_readable(workers[::-11])

    def test_unrelated_processes_take_a_quarter(self):
        self.private_shm(16 * MIB)
        command = [self.program("server"), "churn=20000", "keep", "wait"]
        self.untracked(*command)
        pids = [self.start(*command, preloaded=True)[1] for _ in range(12)]
        self.assertLessEqual(used_bytes() / MIB, 4)
        self.assert_readable(pids[::-5])

    def test_half_of_what_is_free_stays_free(self):
        self.private_shm(64 * MIB)
        (SHM / "the-hosts").write_bytes(bytes(60 * MIB))
        workers = self.start_workers(100)
        self.assertLessEqual(used_bytes() / MIB, 62)
        self.assert_readable(workers[::-33])

    def test_apparent_size(self):
        self.track(self.program("server"), "churn=20000", "wait")
        sizes = [path.stat().st_size for path in self.ledgers.rglob("*") if path.is_file()]
        self.assertLessEqual(max(sizes) / MIB, 64)

    def start_large_parent(self, *steps):
        self.private_shm(4096 * MIB)
        self.env["NMT_MEMORY"] = "512m"  # so that it has all its stacks
        return self.track(self.program("server"), "cache=100000", "wait", *steps)[0]

    def fork(self, server, count):
        """Lets the server go on to its next "wait". Returns the PIDs of its new descendants."""
        server.stdin.write(b"!")
        return {self.next_pid(server) for _ in range(count + 1)} - {server.pid}

    def test_a_worker_is_small(self):
        server = self.start_large_parent("workers=1", "wait", "workers=10", "wait")
        self.fork(server, 1)  # the first fork may set up what all workers share
        before = used_bytes()
        self.fork(server, 10)
        self.assertLessEqual((used_bytes() - before) / 10 / os.sysconf("SC_PAGESIZE"), 25)

    def assert_inherited(self, pid, kept_bytes):
        stacks = self.stacks(pid)
        self.assertEqual(sum(value for stack, value in stacks
                             if "cache_block" in stack and "main" in stack), CACHED)
        self.assertEqual(sum(value for stack, value in stacks if "keep" in stack), kept_bytes)

    def check_dead_descendants(self, end_server):
        server = self.start_large_parent("workers=1", "wait", "grandchild", "wait", "drop", "wait")
        [worker], [grandchild] = self.fork(server, 1), self.fork(server, 1)
        self.advance(server)
        self.kill(worker)
        self.kill(grandchild)
        end_server(server)
        self.assert_inherited(worker, KEPT)
        self.assert_inherited(grandchild, 2 * KEPT)

    def test_killed_workers_of_a_killed_parent(self):
        self.check_dead_descendants(lambda server: self.kill(server.pid))

    def test_killed_workers_of_a_parent_that_exited(self):
        self.check_dead_descendants(self.finish)
