"""Where MADV_WIPEONFORK fails, or does nothing, a child still keeps out of its parent's ledger."""

import errno

from driver import NMT
from support import KEPT, FaultTest

HELD, CHILDS = 3000, 500  # by hold() and in_child()


class UnwipedTest(FaultTest):
    def setUp(self):
        super().setUp()
        self.forks = self.program("forks")

    def check(self, way):
        self.untracked(self.forks, "hold", way)
        for error in errno.EINVAL, 0:
            with self.subTest(error=error):
                system = self.forks, f"unwiped={error}"
                self.untracked(*system, "true")
                recording = f"{error}.nmt"
                self.call(*system, NMT, "run", "-o", recording, self.forks, "hold", way)
                self.assertEqual((self.under("hold", recording), self.under("in_child", recording),
                                  self.under("in_child", recording, "--tree")), (HELD, 0, CHILDS))

    def test_fork(self):
        self.check("fork")

    def test_fork_without_handlers(self):
        self.check("_Fork")

    def test_clone(self):
        self.check("clone")

    def test_clone_by_number(self):
        self.check("SYS_clone")

    def test_clone3_by_number(self):
        self.check("SYS_clone3")

    def test_child_of_a_bare_instruction_leaves_no_trace(self):
        """It counts as its parent, and writes to the same file, which the parent then rewrites."""
        system = self.forks, f"unwiped={errno.EINVAL}"
        self.untracked(*system, "true")
        self.call(*system, NMT, "run", "-o", "alone.nmt", self.forks, "hold")
        alone = self.summary("alone.nmt")["totals"]["live_bytes"]  # with what libc holds
        for steps, kept in ((["instruction"], 0), (["instruction=5000"], 0),
                            (["grow=3000", "instruction=9000"], KEPT),
                            (["instruction=5000", "grow=3000"], KEPT)):
            with self.subTest(steps=steps):
                self.call(*system, NMT, "run", "-o", "bare.nmt", self.forks, "hold", *steps)
                _, pid = self.start(*system, NMT, "run", "-o", "/dev/null", self.forks, "hold",
                                    *steps, "wait")
                for target in "bare.nmt", pid:
                    self.assertEqual([self.under(name, target) for name in
                                      ("hold", "in_child", "keep")], [HELD, 0, kept])
                    self.assertEqual(self.summary(target)["totals"]["live_bytes"], alone + kept)

    def test_linked_program_is_read_from_its_memory(self):
        _, linked = self.link()
        self.env.update(NMT_LEVEL="detail", NMT_PUBLISH="1")
        self.untracked(self.forks, "unwiped=0", "true")
        _, pid = self.start(self.forks, "unwiped=0", linked, "charge", "wait")
        self.assertEqual((self.under("charge_inner", pid), self.left()), (KEPT, []))

    def test_killed_parent_of_a_live_child(self):
        process, first = self.track(self.forks, "hold", "idle-child", "wait",
                                    wrapper=(self.forks, f"unwiped={errno.EINVAL}"))
        self.assertIn(process.pid, (first, self.next_pid(process)))
        process.kill()
        process.wait()
        self.assertEqual(self.summary(process.pid)["process"]["state"], "killed")
        self.assertEqual(self.under("hold", process.pid), HELD)
