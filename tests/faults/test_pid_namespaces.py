"""Processes that all have PID 1, each in a namespace of its own."""

import json
import signal

from driver import NMT, children_of
from support import KEPT, FaultTest

UNSHARE = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]


class PidNamespaceTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.life = self.program("life")
        self.need("unshare")
        if self.call(*UNSHARE, "true", status=None).returncode != 0:
            self.skipTest("needs user and PID namespaces")

    def listed(self):
        processes = json.loads(self.nmt("ps", "--format", "json").stdout)["processes"]
        return [process["id"] for process in processes]

    def start_contained(self, keeps):
        """Returns the launcher, and the PID that we have for its process 1."""
        process, pid = self.start(*UNSHARE, *self.preload(), self.life, *["keep"] * keeps, "wait")
        self.assertEqual(pid, 1)
        return process, children_of(process.pid)[0]

    def test_the_unseen_dead_get_tags(self):
        for keeps in 1, 2, 3:
            self.kill(self.start_contained(keeps)[1])
        names = self.listed()
        self.assertEqual([self.under("keep", name) for name in names], [KEPT, 2 * KEPT, 3 * KEPT])
        self.assertRegex(self.nmt("ps").stdout, rf"(?m)^{names[0]} +ended")
        self.assertIn(f"Process {names[0]}, ended", self.nmt("report", names[0]).stdout)
        # Our own process 1 may be one that we cannot inspect, and so cannot rule out.
        report = self.call(*UNSHARE, NMT, "report", 1).stdout
        self.assertRegex(report, rf"(?s)Process {names[2]}.*the last of 3 processes")
        self.nmt("clean", names[1])
        self.assertEqual(self.listed(), [names[0], names[2]])
        self.refused(f"no ledger of a process {names[1]}", "report", names[1])

    def test_those_without_proc_have_ledgers_of_their_own(self):
        script = 'mount -t tmpfs none /proc && exec "$@"'
        launchers = [self.start(*UNSHARE, "sh", "-c", script, "-", *self.preload(), self.life,
                                "exec-life", *["keep"] * keeps, "wait")[0] for keeps in (1, 2, 3)]
        pids = [children_of(launcher.pid)[0] for launcher in launchers]
        self.kill(pids[0])
        self.assertEqual([self.under("keep", pid) for pid in pids[1:]], [2 * KEPT, 3 * KEPT])
        for pid in pids[1:]:
            self.kill(pid)
        unseen, *seen = self.listed()
        self.assertEqual(seen, [str(pid) for pid in pids[1:]])
        self.assertEqual([self.under("keep", name) for name in (unseen, *seen)],
                         [KEPT, 2 * KEPT, 3 * KEPT])

    def test_those_without_proc_that_start_at_once(self):
        script = ('mount -t tmpfs none /proc; '
                  'for i in $(seq 20); do unshare -pf "$@" keep raw-exit & done; wait')
        self.call("unshare", "-rm", "sh", "-c", script, "-", *self.preload(), self.life)
        self.assertEqual(len(self.left()), 20)

    def test_the_seen_dead_keep_the_pids_of_the_host(self):
        pids = [self.start_contained(keeps)[1] for keeps in (1, 2)]
        self.assertEqual(self.listed(), [str(pid) for pid in pids])
        for pid in pids:
            self.kill(pid)
        self.assertEqual(self.listed(), [str(pid) for pid in pids])
        self.assertEqual([self.under("keep", pid) for pid in pids], [KEPT, 2 * KEPT])
        self.assertIn(f"Process {pids[0]} (1 in its container)", self.nmt("report", pids[0]).stdout)

    def test_a_recording_tells_them_apart(self):
        unshare = " ".join(UNSHARE)
        script = f"{unshare} ./life keep; {unshare} ./life keep keep; true"
        self.nmt("run", "-o", "r.nmt", "sh", "-c", script)
        others = self.summary("r.nmt")["other_processes"]
        names = [other["id"] for other in others if other["pid"] == 1]
        self.assertCountEqual([self.under("keep", "r.nmt", "--process", name) for name in names],
                              [KEPT, 2 * KEPT])
        self.refused("2 processes that had PID 1", "report", "r.nmt", "--process", 1)
        self.assertEqual(self.parents_of_first_processes(), 2 * ["unshare"])

    def parents_of_first_processes(self):
        paths = self.sql("r.nmt", "SELECT p.executable FROM snapshot AS c, snapshot AS p WHERE "
                         "c.pid = 1 AND p.pid = c.parent_pid AND "
                         "p.pid_namespace = c.parent_namespace")
        return [path.rpartition("/")[2] for path in paths]

    def test_run_knows_the_pid_of_the_host(self):
        run, _ = self.start(NMT, "run", "-o", "r.nmt", *UNSHARE, self.life,
                            "keep", "wait")
        [pid] = [pid for child in children_of(run.pid) for pid in children_of(child)]
        [ledger] = self.ledgers.rglob("1-*.ledger")
        self.wait_until(lambda: pid.to_bytes(4, "little") in ledger.read_bytes()[:1024])
        self.kill(pid)
        self.assertIn(run.wait(60), (1, -signal.SIGKILL))
        self.assertEqual(self.under("keep", "r.nmt", "--process", pid), KEPT)
        self.assertEqual(self.under("keep", pid), KEPT)
        self.assertEqual(self.parents_of_first_processes(), ["unshare"])
