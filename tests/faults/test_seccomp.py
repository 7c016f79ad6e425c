"""Seccomp filters that kill."""

from support import FaultTest

HELD, CHURNED = 50000 * 500, 50000 * 32  # by the step "work"


class SeccompTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.sandbox = self.program("sandbox")

    def check(self, steps):
        self.unharmed(self.sandbox, *steps.split())

    def test_prctl(self):
        self.check("allow-malloc prctl work")

    def test_prctl_by_syscall(self):
        self.check("allow-malloc SYS_prctl work")

    def test_seccomp_by_syscall(self):
        self.check("allow-malloc SYS_seccomp work")

    def test_tsync(self):
        self.check("allow-malloc allow-pipes tsync")

    def test_in_a_fresh_child(self):
        self.check("fork allow-malloc prctl work")

    def test_before_fork(self):
        self.check("allow-malloc allow-fork prctl fork work")

    def test_before_exec(self):
        self.check("allow-malloc allow-exec prctl exec ./sandbox work")

    def test_before_system_and_popen(self):
        self.check("forbid-locks prctl shell")

    def test_argument_checks(self):
        self.check("allow-by-arguments prctl work")

    def test_second_filter_that_allows_more(self):
        self.check("allow-malloc allow-second SYS_seccomp second work")

    def test_trap(self):
        self.check("allow-malloc trap prctl work")

    def test_strict_mode(self):
        self.check("strict")

    def test_totals_stay_exact(self):
        self.check("allow-malloc allow-pipes prctl work")
        process, pid = self.track(self.sandbox, *"allow-malloc allow-pipes prctl work wait".split())
        report = self.summary(pid)
        self.assertEqual((report["totals"]["live_bytes"], report["totals"]["total_bytes"]),
                         (HELD, HELD + CHURNED))
        if self.under("hold", pid) != HELD:
            self.assertTrue(report["notes"], "stacks were shed without a note")
        self.finish(process)

    def assert_nothing_shed(self, pid):
        churned = [value for stack, value in self.stacks(pid, "--metric", "total-bytes")
                   if "churn" in stack and "main" in stack]
        self.assertEqual(sum(churned), CHURNED)

    def test_lenient_filter_costs_nothing(self):
        self.assert_nothing_shed(self.track(self.sandbox, "allow-most", "prctl", "work", "wait")[1])

    def test_filter_of_another_thread_or_a_vfork_child(self):
        for step in "strict-thread", "strict-vfork":
            with self.subTest(step):
                self.assert_nothing_shed(self.track(self.sandbox, step, "work", "wait")[1])

    def test_inherited_filter_costs_nothing(self):
        container = [self.sandbox, "allow-most", "prctl", "exec"]
        process, _ = self.track(self.sandbox, "work", "wait", wrapper=container)
        self.assert_nothing_shed(process.pid)
