"""An ordinary user locks a program's memory under the usual limit."""

import resource

from isolation import as_ordinary_user
from support import KIB, MIB, FaultTest

LIMIT = 8 * MIB


class MlockallTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.need("prlimit")
        if 0 <= resource.getrlimit(resource.RLIMIT_MEMLOCK)[1] < LIMIT:
            self.skipTest("needs `ulimit -l` of 8 MiB")
        self.open_to_all()
        self.user = ["prlimit", f"--memlock={LIMIT}", *as_ordinary_user()]
        self.locker = self.program("locker")

    def check(self, *steps):
        self.unharmed(self.locker, *steps, wrapper=self.user)

    def room(self):
        """What brings the untracked program to within 512 KiB of the limit."""
        return LIMIT - 512 * KIB - int(self.untracked(self.locker, "size").stdout)

    def test_small_program(self):
        self.check("allocate=100", "lock", f"allocate={MIB}")

    def test_program_near_the_limit(self):
        self.check("allocate=100", f"pad={self.room()}", "lock", "check")

    def test_new_stacks_leave_the_program_its_allowance(self):
        self.check("lock", "churn=100000", f"pad={self.room()}", "check")

    def test_future_mappings_only(self):
        self.check("lock-future", "churn=100000", f"pad={7 * MIB}", "check")

    def test_linked_program(self):
        twin, linked = self.link()
        for steps in ["charge", "lock", "charge"], ["lock", "charge"]:
            self.untracked(*self.user, twin, *steps)
            for settings in [], ["NMT_LEVEL=detail", "NMT_PUBLISH=1"]:
                with self.subTest(steps=steps, settings=settings):
                    self.call(*self.user, "env", *settings, linked, *steps)
