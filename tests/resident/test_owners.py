"""Whom nmt rss gives each kind of memory to."""

import shutil

from support import HOLDER, MIB, ResidentTest, kernel_bytes


class Owners(ResidentTest):
    def test_an_untouched_block_is_not_blamed_for_unseen_memory(self):
        split = self.split(self.hold("untouched_block", "raw_mapping"))
        self.assertLess(split["live_heap_bytes"], MIB)
        self.assert_near(split["remainder_bytes"], 150 * MIB)
        self.assert_near(split["heap"]["absent_bytes"], 200 * MIB)

    def test_static_data_of_a_program_that_has_been_replaced(self):
        program = shutil.copy(HOLDER, self.folder.resolve() / "program")
        pid = self.launch(program, "static_data")[1]
        program.unlink()
        split = self.split(pid)
        self.assert_near(split["static_data"][f"{program} (deleted)"], 128 * MIB)
        self.assertLess(split["remainder_bytes"], MIB)

    def test_a_system_v_segment_is_no_file(self):
        split = self.split(self.hold("segment"))
        self.assert_near(split["regions_bytes"], 48 * MIB)
        self.assertLess(split["files_bytes"], 8 * MIB)

    def test_memory_from_sbrk_is_not_the_allocators(self):
        split = self.split(self.hold("tiny_blocks", "own_break", "tiny_blocks"))
        self.assert_near(split["regions_bytes"], 100 * MIB)
        self.assert_near(split["allocator_bytes"], 128 * MIB)

    def test_the_programs_own_guard_makes_no_stack(self):
        self.assert_near(self.split(self.hold("above_a_guard"))["remainder_bytes"], 40 * MIB)

    def test_flags_do_not_make_an_arena_or_nmts_memory(self):
        self.assert_near(self.split(self.hold("lookalikes"))["remainder_bytes"], 40 * MIB)

    def test_a_stack_with_a_guard_marker(self):
        pid = self.hold("marked_stack")
        if pid == 0:
            self.skipTest("the kernel has no guard markers")
        self.assert_near(self.split(pid)["thread_stacks_bytes"], 6 * MIB, share=0.05)

    def test_a_child_keeps_sharing_its_pages(self):
        pid = self.hold("tiny_blocks", "arenas", "child")
        before = kernel_bytes(pid, "Private_Dirty")
        split = self.split(pid)
        self.assertEqual(kernel_bytes(pid, "Private_Dirty"), before)
        self.assertGreater(split["heap"]["empty_page_bytes"], 250 * MIB)
        self.assertLess(split["remainder_bytes"], MIB)

    def test_without_the_permission_to_trace_it_estimates_and_says_so(self):
        split = self.split(self.hold("untouched_block", "arenas"), refuse="memory")
        self.assertIsNone(split["heap"])
        self.assertRegex(" ".join(split["notes"]), "is an estimate.*permission to trace")
        self.assertLess(split["live_heap_bytes"], MIB)
        self.assert_near(split["allocator_bytes"], 7 * 20000 * 1008)
