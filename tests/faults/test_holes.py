"""nmt's mappings stay out of the holes that the host makes."""

from support import FaultTest


class HolesTest(FaultTest):
    def check(self, step):
        for _ in range(3):  # each run has another layout
            self.unharmed(self.program("holes"), f"{step}=40000")

    def test_munmap(self):
        self.check("unmap")

    def test_mremap_that_shrinks(self):
        self.check("shrink")

    def test_mremap_that_moves(self):
        self.check("move")
