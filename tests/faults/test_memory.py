"""A program with endless stacks: nmt's memory is bounded, totals are exact, and leaks are named."""

import re
from pathlib import Path

from support import KIB, MIB, FaultTest

# Beside the cap: the shim itself, its table of blocks and its counters.
SLACK = 16 * MIB
DEFAULT_CAP = 32 * MIB  # for a small heap
DEPTH = 25  # frames of by_path() in each stack


def peak_resident_bytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * KIB


class MemoryTest(FaultTest):
    def bounded(self, steps, extra_bytes):
        """Runs the steps up to their first "wait". Returns the process and its PID."""
        command = [self.program("stacks"), *steps.split()]
        plain, pid = self.start(*command)
        own_bytes = peak_resident_bytes(pid)
        self.finish(plain)
        process, pid = self.start(*command, preloaded=True)
        self.assertLessEqual((peak_resident_bytes(pid) - own_bytes) / MIB, extra_bytes / MIB)
        return process, pid

    def check(self, step, count, function, extra_bytes=DEFAULT_CAP + SLACK):
        _, pid = self.bounded(f"{step}={count} leak=10000 wait", extra_bytes)
        self.assertEqual(self.under("late_leak", pid), 10_000_000)
        self.assertEqual(self.under(function, pid, "--metric", "total-bytes"), 32 * count)
        self.assertIn("NMT_MEMORY", " ".join(self.summary(pid)["notes"]))
        return pid

    def test_endless_stacks(self):
        totals = self.summary(self.check("churn", 3_000_000, "churn"))["totals"]
        self.assertEqual((totals["live_bytes"], totals["total_bytes"]), (10_000_000, 106_000_000))

    def test_with_live_blocks(self):
        pid = self.check("hold", 500_000, "hold")
        self.assertEqual(self.summary(pid)["totals"]["live_bytes"], 26_000_000)

    def test_on_several_threads(self):
        self.check("threads", 1_000_000, "churn")

    def test_cap_from_the_environment(self):
        self.env["NMT_MEMORY"] = "4m"
        pid = self.check("churn", 300_000, "churn", extra_bytes=4 * MIB + SLACK // 2)
        self.assertRegex(self.nmt("report", pid).stdout, r"(?ms)^Note.*NMT_MEMORY")

    def test_no_note_below_the_cap(self):
        _, pid = self.bounded("churn=5000 wait", SLACK)
        self.assertEqual(self.under("main", pid, "--metric", "total-bytes"), 32 * 5000)
        self.assertEqual(self.summary(pid)["notes"], [])

    def test_late_leak_of_known_frames(self):
        self.env["NMT_MEMORY"] = "4m"
        process, pid = self.bounded("serve=300000 spring-leak serve=1 wait serve=1199 wait",
                                    4 * MIB + SLACK // 2)
        self.assertEqual(self.under("handle", pid), 1000)
        self.advance(process)
        leaks = [(stack, value) for stack, value in self.stacks(pid) if "handle" in stack]
        self.assertEqual(sum(value for _, value in leaks), 1_200_000)
        self.assertIn(DEPTH, [stack.count("by_path") for stack, _ in leaks if "main" in stack])

    def test_late_leak_among_large_buffers(self):
        self.env["NMT_MEMORY"] = "4m"
        _, pid = self.bounded("churn=300000 buffers=16384 wait", 4 * MIB + SLACK // 2)
        whole = [value for stack, value in self.stacks(pid) if stack.count("by_path") == DEPTH]
        self.assertGreater(sum(whole), MIB // 4)
