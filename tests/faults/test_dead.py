"""What is said of a process that has ended, and which ledgers pruning keeps."""

import signal
import time

from support import KEPT, FaultTest


class DeadTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.life = self.program("life")

    def texts_after(self, ending):
        """Returns the PID, and all that nmt says once the process has ended that way."""
        process, pid = self.track(self.life, "keep", "wait", ending)
        self.assertRegex(self.nmt("ps").stdout, rf"(?m)^{pid} +running")
        self.finish(process)
        results = self.nmt("ps"), self.nmt("report", pid, status=None)
        return pid, "".join(result.stdout + result.stderr for result in results)

    def test_exec_is_no_kill(self):
        self.assertNotIn("killed", self.texts_after("exec")[1])

    def test_daemon_is_no_kill(self):
        self.assertNotIn("killed", self.texts_after("daemon")[1])

    def test_raw_exit_is_no_kill(self):
        pid, texts = self.texts_after("raw-exit")
        self.assertNotIn("killed", texts)
        self.assertRegex(texts, rf"(?ms)^{pid} +ended.*^Process {pid}, ended")

    def test_json_keeps_its_value_where_nmt_cannot_tell(self):
        pid, _ = self.texts_after("raw-exit")
        self.assertEqual(self.summary(pid)["process"]["state"], "killed")

    def test_recorded_children_are_not_called_killed(self):
        for ending in "exec", "daemon", "raw-exit":
            with self.subTest(ending):
                command = ["sh", "-c", f"./life keep wait {ending}; exit"]
                self.untracked(*command)
                run = self.nmt("run", "-o", "r.nmt", *command)
                report = self.nmt("report", "r.nmt", "--process", int(run.stdout))
                self.assertNotIn("killed", run.stderr + report.stdout)

    def test_a_known_kill_is_called_one(self):
        self.untracked(self.life, "keep", "die", status=-signal.SIGKILL)
        self.nmt("run", "-q", "-o", "r.nmt", self.life, "keep", "die", status=-signal.SIGKILL)
        self.assertIn("killed by SIGKILL", self.nmt("report", "r.nmt").stdout)

    def check_attached(self, *ending):
        command = [self.life, "wait", "keep", *ending]
        self.untracked(*command)
        process, pid = self.start(*command)
        self.attach(pid)
        self.finish(process)
        self.assertEqual(self.under("keep", pid), KEPT)

    def test_attached_figures_outlive_exit(self):
        self.check_attached()

    def test_attached_figures_outlive_exec(self):
        self.check_attached("exec")

    def check_survives(self, steps, life_seconds, repeated, count=120):
        """Kills a server, and then runs a shell command many times."""
        self.untracked("bash", "-c", f"{repeated}; true")
        life_seconds *= self.slowdown()
        process, pid = self.track(self.life, *steps, "wait", *steps, "wait")
        time.sleep(life_seconds)  # an input: the test waits for nothing
        self.advance(process)
        process.kill()
        process.wait()
        script = f"for _ in {{1..{count}}}; do {repeated}; done; true"
        self.call(*self.preload(), "bash", "-c", script)
        self.assertEqual(self.under("keep", pid), 2 * KEPT)

    def test_pipelines_evict_no_server(self):
        # A ledger's worth falls after a minute, and a slow machine takes several for 300.
        count = 300 if self.slowdown() < 4 else 80
        self.check_survives(["keep"], 0.5, "yes | head -1; env -i /bin/true", count)
        self.assertNotRegex(self.nmt("ps").stdout, "killed.*env -i")

    def test_a_large_heap_outlasts_later_kills(self):
        self.check_survives(["keep", "grow"], 0, "./life keep die")

    def test_a_long_life_outlasts_later_kills(self):
        self.check_survives(["keep"], 1.5, "./life keep keep die")

    def test_the_notes_of_a_killed_run_are_pruned(self):
        folder = self.ledgers / "run-4194305-abcdef"
        folder.mkdir(parents=True)
        (folder / "77.untracked").symlink_to("/bin/static")
        self.nmt("run", "-q", "-o", "r.nmt", "true")
        self.assertEqual(list(folder.glob("*")), [])
