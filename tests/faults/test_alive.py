"""A live process can be read, and as itself, whatever became of its ledger."""

import shutil

from isolation import as_ordinary_user
from support import KEPT, FaultTest

GROWN = 5_000_000  # by the step "grow"


class AliveTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.life = self.program("life")

    def assert_holds(self, pid, grown_bytes):
        self.assertEqual((self.under("keep", pid), self.under("grow", pid)), (KEPT, grown_bytes))
        process = self.summary(pid)["process"]
        self.assertEqual((process["pid"], process["state"]), (pid, "running"))

    def test_ledger_removed(self):
        process, pid = self.track(self.life, "keep", "wait", "grow", "wait")
        shutil.rmtree(self.ledgers)
        self.assert_holds(pid, 0)
        self.advance(process)
        self.assert_holds(pid, GROWN)

    def test_folder_cannot_be_written(self):
        self.open_to_all()
        self.ledgers.chmod(0o555)
        self.assert_holds(self.track(self.life, "keep", "wait", wrapper=as_ordinary_user())[1], 0)

    def test_folder_cannot_be_made(self):
        for folder in self.folder / "absent/too/ledgers", self.life / "ledgers":
            with self.subTest(folder):
                self.env["NMT_DIR"] = str(folder)
                self.assert_holds(self.track(self.life, "keep", "wait")[1], 0)

    def start_idle(self, step):
        """Returns the parent, which has grown since the fork, and its descendant's PID."""
        parent, first = self.track(self.life, "keep", step, "grow", "wait")
        [idle] = {first, self.next_pid(parent)} - {parent.pid}
        return parent, idle

    def check_idle(self, step):
        parent, idle = self.start_idle(step)
        self.assert_holds(idle, 0)
        parent.stdin.write(b"!")
        self.assertEqual(parent.wait(60), 0)
        self.assert_holds(idle, 0)

    def test_idle_child(self):
        self.check_idle("idle-child")

    def test_idle_grandchild(self):
        self.check_idle("idle-grandchild")

    def test_idle_daemon(self):
        self.assert_holds(self.track(self.life, "keep", "daemon", "wait")[1], 0)

    def test_main_thread_ended(self):
        _, pid = self.track(self.life, "keep", "end-main")
        self.assert_holds(pid, GROWN)
        self.assertRegex(self.nmt("ps").stdout, rf"(?m)^{pid} +running")
        self.env["NMT_DIR"] = str(self.folder / "elsewhere")
        self.assert_holds(pid, GROWN)

    def test_main_thread_ended_and_ledger_removed(self):
        _, pid = self.track(self.life, "keep", "end-main")
        shutil.rmtree(self.ledgers)
        self.assert_holds(pid, GROWN)

    def test_report_and_attach_agree_without_a_ledger(self):
        _, pid = self.track(self.life, "keep", "wait")
        shutil.rmtree(self.ledgers)
        self.assert_report_and_attach_agree(pid)

    def test_report_and_attach_agree_on_an_idle_child(self):
        self.assert_report_and_attach_agree(self.start_idle("idle-child")[1])
