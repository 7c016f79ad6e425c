"""The last state of a process that dies."""

import contextlib
import os
import re
import shutil
import signal
import time

import isolation
from driver import children_of
from fixtures import needs
from support import MIB, TRACKED, ServeTest

UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


class Kept(ServeTest):
    def contained(self, server, *actions):
        """Starts a process 1 whose program, debug file and ledger lie in file systems of its own.
        Returns the launcher, and the PID that the host knows."""
        if self.call(*UNSHARE, "true", status=None).returncode != 0:
            self.skipTest("needs user namespaces")
        image = self.split_subject(self.folder / "image").parent
        for folder in (self.ledgers, self.folder / "app"):
            folder.mkdir(exist_ok=True)
        script = ("mount -t tmpfs none app && mount -t tmpfs none ledgers && cp image/* app && "
                  'exec "$@"')
        launcher, inner_pid = self.start(*UNSHARE, "sh", "-c", script, "-", *TRACKED,
                                         self.folder / "app/subject", *actions)
        shutil.rmtree(image)
        self.assertEqual(inner_pid, 1)
        [pid] = children_of(launcher.pid)
        self.wait_until(lambda: pid in server.running())
        return launcher, pid

    def assert_holds_nothing(self, server):
        held = re.compile(r"^mnt:|\.ledger|subject|\.so")
        self.wait_until(lambda: not any(map(held.search, server.descriptors())))

    @needs("unshare")
    def test_a_containers_death_loses_nothing(self):
        server = self.serve()
        first, first_pid = self.contained(server, "cache", "wait", "cache", "wait")
        second, second_pid = self.contained(server, "queue", "wait")
        # The server gets no turn until all has vanished, and never saw the last allocation.
        server.process.send_signal(signal.SIGSTOP)
        self.advance(first)
        for launcher, pid in ((first, first_pid), (second, second_pid)):
            os.kill(pid, signal.SIGKILL)
            launcher.wait()
        self.assertEqual([*self.ledgers.glob("*.ledger"), *(self.folder / "app").iterdir()], [])
        self.refused("no process", "report", first_pid)
        server.process.send_signal(signal.SIGCONT)

        for pid, function, other, size in ((first_pid, "fill_cache", "fill_queue", 16 * MIB),
                                           (second_pid, "fill_queue", "fill_cache", 64 * MIB)):
            profile = server.profile(f"pid={pid}")
            self.assertIn(function, profile)
            self.assertIn("subject.c", profile)
            self.assertNotIn(other, profile)
            self.assertEqual(server.get(f"/report?pid={pid}")[0], 200)
            self.assertEqual(self.under(function, pid), size)
            self.assertIn(f"Process {pid} (1 in its container)", self.nmt("report", pid).stdout)
        self.assertIn("has kept 2 ended processes", self.nmt("ps").stderr)
        self.assertIn("kept this process alone", self.nmt("report", "--tree", first_pid).stdout)
        self.assert_holds_nothing(server)

    @needs("unshare")
    def test_a_container_that_exits_is_kept(self):
        server = self.serve()
        launcher, pid = self.contained(server, "cache", "wait")
        launcher.stdin.close()
        self.wait_until(lambda: server.kept() == 1)
        self.assertEqual(self.summary(pid)["process"]["state"], "exited")

    def test_names_outlive_the_program_and_the_server(self):
        server = self.serve()
        program = shutil.copy(os.environ["SUBJECT"], self.folder)
        process = self.watched(server, "cache", "wait", program=program)
        os.unlink(program)
        self.kill(process)
        self.assertEqual(server.stop(), 0)
        self.assertEqual(len(self.left()), 1)
        self.assertEqual(self.under("fill_cache", process.pid), 8 * MIB)
        shutil.rmtree(self.ledgers)
        server = self.serve()
        self.wait_until(lambda: server.kept() == 1)
        self.assertIn("fill_cache", server.profile(f"pid={process.pid}"))
        self.wait_until(lambda: self.nmt("report", process.pid, status=None).returncode == 0)
        self.assertEqual(self.recordings()[0].stat().st_mode & 0o777, 0o600)

    def test_one_that_was_never_seen_alive(self):
        self.call(*TRACKED, os.environ["SUBJECT"], "cache", "die", status=-signal.SIGKILL)
        self.call(*TRACKED, os.environ["SUBJECT"], "queue")
        server = self.serve()
        self.wait_until(lambda: server.kept() == 1)
        self.assertEqual(self.under("fill_cache", *self.recordings()), 8 * MIB)

    def test_one_that_has_no_ledger(self):
        """It is read from its memory now and then, and nothing shows when. So this tries again."""
        server = self.serve()
        self.ledgers.mkdir(exist_ok=True)
        self.env["NMT_DIR"] += "/no/such/folder"

        def is_kept():
            process = self.watched(server, "cache", "wait")
            self.fresh_series(server)
            time.sleep(1)
            self.kill(process)
            return "fill_cache" in server.profile(f"pid={process.pid}")
        self.wait_until(is_kept)
        self.assertEqual(self.left(), [])

    def test_the_bound_spares_the_largest_and_others_files(self):
        server = self.serve()
        large = self.watched(server, "queue", "wait")
        self.kill(large)
        self.wait_until(lambda: server.kept() == 1)
        server.stop()
        [first] = self.recordings()
        bound = first.stat().st_size * 7 // 2
        (self.state / "mine.nmt").write_bytes(bytes(bound))
        (self.state / "1-1.kept.nmt").write_bytes(b"damaged" * (bound // 14))
        server = self.serve("--keep", f"{bound} B")

        def is_written_within_bound(pid):  # which does not count the one being written
            with contextlib.suppress(FileNotFoundError):
                sizes = {path.name.split("-")[0]: path.stat().st_size for path in self.recordings()}
                return str(pid) in sizes and sum(sizes.values()) <= bound
        for _ in range(5):
            small = self.watched(server, "cache", "wait")
            self.kill(small)
            self.assertIn("fill_cache", server.profile(f"pid={small.pid}"))
            self.wait_until(lambda: is_written_within_bound(small.pid))
        self.assertEqual(len(self.recordings()), 3)
        self.assertIn(first, self.recordings())
        self.assertTrue((self.state / "mine.nmt").exists())
        self.assertEqual(len(list(self.ledgers.glob("*.kept"))), 3)

    def small_disk(self, size_bytes):
        self.state.mkdir(parents=True)
        mount = isolation.private_tmpfs(self.state, size_bytes)
        try:
            mount.__enter__()
        except OSError as error:
            self.skipTest(f"needs a mount namespace: {error}")
        self.addCleanup(mount.__exit__, None, None, None)

    def test_a_disk_smaller_than_the_bound(self):
        self.small_disk(MIB // 2)
        server = self.serve()
        for action in ["cache"] * 6 + ["queue"]:
            process = self.watched(server, action, "wait")
            self.kill(process)
            self.assertIn(f"fill_{action}", server.profile(f"pid={process.pid}"))
        self.assertIn(len(self.recordings()), range(2, 6))
        self.assertEqual(len(list(self.state.glob(f"{process.pid}-*"))), 1)
        self.assertGreater(shutil.disk_usage(self.state).free, MIB // 40)

    def test_a_full_disk(self):
        self.small_disk(4 * MIB)
        (self.state / "filler").write_bytes(bytes(4 * MIB))
        server = self.serve()
        first = self.watched(server, "cache", "wait")
        self.kill(first)
        self.wait_until(lambda: "nearly full" in server.notes())
        self.nmt("clean")
        self.assertEqual((server.kept("memory"), server.kept("disk")), (1, 0))
        self.assertIn("fill_cache", server.profile(f"pid={first.pid}"))
        self.assert_holds_nothing(server)
        (self.state / "filler").unlink()
        self.kill(self.watched(server, "queue", "wait"))
        self.wait_until(lambda: server.kept() == 2)
        self.assertEqual(self.under("fill_cache", first.pid), 8 * MIB)

    def test_a_second_server_leaves_the_folder_alone(self):
        first = self.serve()
        self.wait_until(lambda: str(self.state) in first.descriptors())
        second = self.serve("--keep", "1")
        process = self.watched(first, "cache", "wait")
        self.kill(process)
        self.wait_until(lambda: first.kept() == 1 and second.kept("memory") == 1)
        self.assertIn("another `nmt serve` uses", second.notes())
        self.assertEqual(second.stop(), 0)
        self.assertIn("1 ended process could not be written", second.notes())
        self.assertEqual(len(self.recordings()), 1)

    def test_keeping_can_be_turned_off(self):
        server = self.serve("--keep", "0")
        process = self.watched(server, "cache", "wait")
        self.assertEqual([path for path in server.descriptors() if "subject" in path], [])
        self.kill(process)
        self.assertIn("fill_cache", server.profile(f"pid={process.pid}"))
        self.assertFalse(self.state.exists())
