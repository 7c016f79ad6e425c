"""What nmt remembers of a fiber's stack never leads it into pages that the host has taken away."""

from support import FaultTest


class FibersTest(FaultTest):
    def test_guard_pages_in_a_block(self):
        self.unharmed(self.program("fibers"), "block")

    def test_guard_pages_in_static_memory(self):
        self.unharmed(self.program("fibers"), "static")

    def test_a_cached_stack_that_is_cut_off(self):
        self.unharmed(self.program("fibers"), "cached")

    def test_an_unmap_on_another_thread(self):
        self.unharmed(self.program("fibers"), "race")
