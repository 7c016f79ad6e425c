"""A scan leaves the process as it was."""

import fcntl
import json
import os
import platform
import random
import re
import signal
import subprocess
import time
import unittest
from pathlib import Path

from driver import NMT, state_of
from support import CAN_FORK, HOST, LeakTest, lost

SEED = int(os.environ.get("NMT_TEST_SEED", "1"))
WHOLE_STOP = "while all of its memory was read, because "


def read(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def threads_of(pid):
    return os.listdir(f"/proc/{pid}/task")


def copies_of(pid):
    return [int(child) for thread in threads_of(pid)
            for child in read(f"/proc/{pid}/task/{thread}/children").split()]


def status(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", read(f"/proc/{pid}/status"))[1])


class Host(LeakTest):
    def counts(self, process, order=b"?"):
        """Of steps, interrupted waits and signals."""
        process.stdin.write(order)
        return tuple(map(int, process.stdout.readline().split()))

    def finish(self, process):
        self.wait_until(lambda: copies_of(process.pid) == [])
        process.stdin.close()
        self.assertEqual(process.wait(60), 0)

    def begin_scan(self, pid, *options):
        scan = subprocess.Popen([NMT, "leaks", str(pid), *options], env=self.env, text=True,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        self.addCleanup(scan.__exit__, None, None, None)
        self.addCleanup(scan.kill)
        return scan

    def hold_a_scan(self, pid):
        """Returns nmt, stopped, and the copy that it is reading."""
        while True:
            scan = self.begin_scan(pid)
            while scan.poll() is None and (copies_of(pid) == [] or status(pid, "TracerPid") != 0):
                time.sleep(0.001)
            scan.send_signal(signal.SIGSTOP)
            time.sleep(0.2)
            if scan.poll() is None and (copies := copies_of(pid)) and state_of(copies[0]) == "t":
                return scan, copies[0]
            scan.send_signal(signal.SIGCONT)
            scan.wait()
            self.wait_until(lambda: copies_of(pid) == [])

    def test_nothing_is_lost_while_threads_come_and_go_and_move_pointers(self):
        process, pid = self.launch(HOST, "busy")
        steps, forks, in_flight = 0, 0, 0
        for scans in range(300):
            report = self.scan(pid, *(["--no-fork"] if scans % 3 == 2 else []))
            self.assertEqual(lost(report), (0, 0), report.get("leaks"))
            self.wait_until(lambda: self.counts(process)[0] > steps)
            steps = self.counts(process)[0]
            forks += scans % 3 != 2 and WHOLE_STOP not in report["said"]
            in_flight += any("not seen" in holder.get("root", "") for holder in report["holders"])
            if scans >= 12 and in_flight > 0:
                break
        self.assertGreater(in_flight, 0, "no scan caught a block inside realloc()")
        self.assertEqual(forks > 0, CAN_FORK)
        self.finish(process)

    def test_no_wait_is_interrupted_and_nothing_stays(self):
        process, pid = self.launch(HOST)
        before = read(f"/proc/{pid}/maps"), os.listdir(f"/proc/{pid}/fd")
        self.assertEqual(WHOLE_STOP not in self.scan(pid)["said"], CAN_FORK)
        self.scan(pid, "--no-fork")
        self.wait_until(lambda: threads_of(pid) == [str(pid)])
        self.assertEqual((read(f"/proc/{pid}/maps"), os.listdir(f"/proc/{pid}/fd")), before)
        if platform.machine() == "x86_64":
            self.assertEqual(self.counts(process)[1], 0)
        self.finish(process)

    def test_no_signal_is_lost(self):
        process, pid = self.launch(HOST)
        sent = 0
        for _ in range(5):
            scan = self.begin_scan(pid)
            while scan.poll() is None:
                os.kill(pid, signal.SIGRTMIN)
                sent += 1
                time.sleep(0.0001)
            self.assertEqual(scan.returncode, 0, scan.stderr.read())
        self.wait_until(lambda: self.counts(process)[2] == sent)
        self.finish(process)

    def test_no_page_is_faulted_in(self):
        process, pid = self.launch(HOST, "untouched")
        before = status(pid, "VmRSS"), status(pid, "VmPTE")
        for options in (), ("--no-fork",):
            self.scan(pid, *options)
        self.assertLess(status(pid, "VmRSS"), before[0] + 256)
        self.assertLess(status(pid, "VmPTE"), before[1] + 16)

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_the_copy_holds_nothing_and_dies_with_nmt(self):
        process, pid = self.launch(HOST, "large")
        scan, copy = self.hold_a_scan(pid)
        self.assertEqual(self.counts(process), (0, 0, 0))  # it runs, and its wait() sees no child
        self.assertEqual(os.listdir(f"/proc/{copy}/fd"), [])
        self.assertEqual(read(f"/proc/{copy}/oom_score_adj"), "1000\n")
        self.assertNotRegex(read(f"/proc/{copy}/maps"), r"---s.*ledger")
        self.assertEqual(lost(self.scan(pid)), (0, 0))  # a second scan meanwhile
        scan.kill()
        self.wait_until(lambda: state_of(copy) == "X" and threads_of(pid) == [str(pid)])
        self.finish(process)

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_the_copy_keeps_no_lock_of_a_mapped_file(self):
        process, pid = self.launch(HOST, "large", "locking")
        scan, _ = self.hold_a_scan(pid)
        with open(self.folder / "locked") as file:
            self.assertRaises(BlockingIOError, fcntl.flock, file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self.counts(process, b"u")
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        scan.send_signal(signal.SIGCONT)
        self.assertEqual(scan.wait(60), 0)
        self.finish(process)

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_the_copy_is_no_process_to_other_commands(self):
        _, pid = self.launch(HOST, "large")
        _, copy = self.hold_a_scan(pid)
        self.assertNotRegex(self.nmt("ps").stdout, rf"(?m)^ *{copy} ")
        tree = json.loads(self.nmt("report", "--tree", pid, "-f", "json").stdout)
        self.assertEqual([member["pid"] for member in tree["processes"]], [pid])

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_the_process_may_end_during_a_scan(self):
        process, pid = self.launch(HOST, "large")
        scan, copy = self.hold_a_scan(pid)
        process.stdin.close()
        self.assertEqual(process.wait(60), 0)
        scan.send_signal(signal.SIGCONT)
        scan.wait(60)
        self.wait_until(lambda: state_of(copy) in "ZX")

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_a_killed_copy_gives_no_verdict(self):
        process, pid = self.launch(HOST, "large")
        while True:  # it may have been read whole by then
            scan, copy = self.hold_a_scan(pid)
            os.kill(copy, signal.SIGKILL)
            self.wait_until(lambda: state_of(copy) == "Z")
            scan.send_signal(signal.SIGCONT)
            if scan.wait(60) != 0:
                break
        self.assertIn("cannot scan", scan.stderr.read())
        self.finish(process)

    def test_nmt_may_be_killed_at_any_moment(self):
        process, pid = self.launch(HOST, "busy")
        delays = random.Random(SEED)
        killed_as_tracer = 0
        while killed_as_tracer < 12:
            scan = self.begin_scan(pid)
            while scan.poll() is None and status(pid, "TracerPid") == 0:
                pass
            time.sleep(delays.uniform(0, 0.002))
            killed_as_tracer += status(pid, "TracerPid") != 0
            scan.kill()
            scan.wait()
            steps = self.counts(process)[0]
            self.wait_until(lambda: self.counts(process)[0] > steps)
        self.assertEqual(lost(self.scan(pid)), (0, 0))
        self.finish(process)

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_a_filter_that_kills_on_a_fork_means_a_whole_stop(self):
        process, pid = self.launch(HOST, "filtered")
        self.assertIn(WHOLE_STOP + "it has a seccomp filter", self.scan(pid)["said"])
        self.finish(process)

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_asynchronous_direct_io_means_a_whole_stop(self):
        try:
            os.close(os.open(HOST, os.O_RDONLY | os.O_DIRECT))
        except OSError:
            self.skipTest("the file system has no direct I/O")
        for scenes in ("asynchronous",), ("direct",), ("asynchronous", "direct"):
            said = self.scan(self.launch(HOST, *scenes)[1])["said"]
            self.assertEqual(WHOLE_STOP + "it uses asynchronous" in said, len(scenes) == 2, said)

    def check_limit(self, controller, files, tight, roomy, reason):
        """files has the limit's name in versions 1 and 2 of cgroups."""
        lines = (line.split(":", 2) for line in read("/proc/self/cgroup").splitlines())
        paths = {name: path for _, name, path in lines}
        own, limit = ((f"/sys/fs/cgroup/{controller}{paths[controller]}", files[0])
                      if controller in paths else (f"/sys/fs/cgroup{paths.get('')}", files[1]))
        group = Path(own, self.folder.name)
        try:
            group.mkdir()
            self.addCleanup(group.rmdir)
            (group / limit).write_text(tight)
        except OSError:
            self.skipTest(f"no cgroup with a limit on {controller} can be made")
        process, pid = self.launch("sh", "-c", f'echo $$ >{group}/cgroup.procs; exec "$0" large',
                                   HOST)
        self.assertIn(WHOLE_STOP + reason, self.scan(pid)["said"])
        (group / limit).write_text(roomy)
        self.assertNotIn(WHOLE_STOP, self.scan(pid)["said"])
        self.finish(process)

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_a_cgroup_with_little_room_means_a_whole_stop(self):
        self.check_limit("memory", ("memory.limit_in_bytes", "memory.max"), "400M", "1G",
                         "there is too little memory")

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_a_cgroup_with_few_pids_means_a_whole_stop(self):
        self.check_limit("pids", ("pids.max", "pids.max"), "3", "100", "a copy could take it")

    @unittest.skipUnless(CAN_FORK, "a copy needs x86-64")
    def test_a_user_with_few_pids_means_a_whole_stop(self):
        pid = self.launch("prlimit", "--nproc=3", HOST)[1]
        self.assertIn(WHOLE_STOP + "a copy could take it", self.scan(pid)["said"])

    def test_a_process_that_awaits_its_scan_seldom_wakes(self):
        run, pid = self.start(NMT, "run", "--leaks", "-o", "run.nmt", HOST)
        run.send_signal(signal.SIGSTOP)
        self.addCleanup(run.send_signal, signal.SIGCONT)
        self.wait_until(lambda: state_of(run.pid) == "T")
        before = status(pid, "voluntary_ctxt_switches")
        run.stdin.close()
        self.wait_until(lambda: status(pid, "voluntary_ctxt_switches") > before + 10)
        time.sleep(1)  # an input
        self.assertLess(status(pid, "voluntary_ctxt_switches"), before + 100)
        run.send_signal(signal.SIGCONT)
        self.assertEqual(run.wait(60), 0)
        self.assertEqual(lost(self.scan("run.nmt")), (0, 0))

    def test_a_stopped_process_stays_stopped(self):
        process, pid = self.launch(HOST)
        os.kill(pid, signal.SIGSTOP)
        self.wait_until(lambda: state_of(pid) == "T")
        self.assertEqual(lost(self.scan(pid)), (0, 0))
        self.wait_until(lambda: state_of(pid) == "T")
        os.kill(pid, signal.SIGCONT)
        self.finish(process)

    def test_a_blocked_write_is_not_cut_short_unasked(self):
        process, pid = self.launch(HOST, "writing")
        self.wait_until(lambda: all(state_of(thread) == "S" for thread in threads_of(pid)))
        self.refused("blocked in a transfer", "leaks", pid)
        self.assertEqual(len(threads_of(pid)), 2)
        self.assertEqual(lost(self.scan(pid, "--force")), (0, 0))

    def test_targets_that_cannot_be_scanned(self):
        self.refused("not tracked", "leaks", self.launch(HOST, libraries=())[1])
        process, pid = self.launch(HOST)
        self.refused("takes one process", "leaks", "--tree", pid)
        process.kill()
        process.wait()
        self.refused("neither a running process", "leaks", pid)
