"""Programs that link nmt."""

import os

from support import KEPT, FaultTest


class LinkedTest(FaultTest):
    def check_static(self, flag):
        twin, linked = self.link(flag)
        for step, outermost in ("charge", "main"), ("thread", "charging_thread"):
            with self.subTest(step):
                self.untracked(twin, step)
                self.call(linked, step)
                self.nmt("run", "-q", "-o", "r.nmt", linked, step)
                [(stack, value)] = [row for row in self.stacks("r.nmt") if "charge_inner" in row[0]]
                self.assertEqual(value, KEPT)
                self.assertLessEqual({outermost, "charge_outer"}, set(stack))
                self.assertNotIn(stack[0], ("[cut]", "[incomplete]"))

    def test_static(self):
        self.check_static("-static")

    def test_static_pie(self):
        self.check_static("-static-pie")

    def check_fork_during_first_call(self, trials, *flags):
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("needs two CPUs")
        twin, linked = self.link(*flags)
        self.untracked(twin, "race=10")
        self.call(linked, f"race={trials}")

    def test_fork_during_first_call(self):
        self.check_fork_during_first_call(2000)

    def test_fork_during_first_call_that_publishes(self):
        self.env.update(NMT_PUBLISH="1", NMT_LEVEL="detail")
        self.check_fork_during_first_call(300)

    def test_fork_during_first_call_of_a_static_program(self):
        self.check_fork_during_first_call(300, "-static")

    def test_report_and_attach_agree_without_publishing(self):
        twin, linked = self.link()
        for steps in ["charge", "wait"], ["wait", "charge"]:
            with self.subTest(steps):
                self.untracked(twin, *steps)
                process, pid = self.start(linked, *steps)
                self.assert_report_and_attach_agree(pid)
                self.finish(process)
