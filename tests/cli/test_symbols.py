import re

from driver import SOURCES, CliTest


class SymbolsTest(CliTest):
    def innermost(self, target, size):
        [stack] = [stack for stack, value in self.stacks(target) if value == size]
        return stack

    def test_inlined_and_demangled_frames(self):
        lines = (SOURCES / "shapes.cc").read_text().splitlines()
        line = next(number for number, text in enumerate(lines, 1) if "looks for" in text)
        for flags in ["-O0"], ["-O2"], ["-O2", "-gdwarf-4", "-gz"], ["-O2", "-gsplit-dwarf"]:
            program = self.build(*flags, source="shapes.cc", name="shapes")
            self.nmt("run", "-o", "r", program)
            self.assertEqual(
                self.innermost("r", 4000)[-3:],
                ["main", "store::Table<int>::grow", "store::(anonymous namespace)::hidden_inline"],
                flags,
            )
            self.assertIn(f"shapes.cc:{line}", self.nmt("report", "r", "-d").stdout)

    def test_a_separate_debug_file(self):
        for build_id in "sha1", "none":
            actor = self.build(f"-Wl,--build-id={build_id}")
            self.call("objcopy", "--only-keep-debug", actor, "actor.debug")
            self.call("objcopy", "--strip-all", "--add-gnu-debuglink=actor.debug", actor)
            self.nmt("run", "-o", "r", actor, "small")
            self.assertEqual(self.under("take_small", "r"), 10_000_000)

    def test_a_stripped_function_never_takes_a_neighbours_name(self):
        actor = self.build("-rdynamic", "-s")
        self.nmt("run", "-o", "r", actor, "small")
        self.assertRegex(";".join(self.innermost("r", 10_000_000)), r";main;actor\+0x[0-9a-f]+$")

    def test_a_changed_binary_is_never_misnamed(self):
        for flag in "-Wl,--build-id=sha1", "-Wl,--build-id=none":
            actor, pid = self.start(self.build(flag), "small", "wait", preloaded=True)
            self.nmt("save", pid, "-o", "r")
            self.build(flag, "-Dtake_small=impostor")
            self.assertEqual(self.under("take_small", pid), 10_000_000)
            actor.kill()
            actor.wait()
            self.assertTrue(re.match(r"actor\+0x", self.innermost(pid, 10_000_000)[-1]))
            self.assertRegex(self.nmt("report", pid).stdout, r"has\s+changed")
            self.assertEqual(self.under("take_small", "r"), 10_000_000)

    def test_the_cache_changes_nothing_even_if_damaged(self):
        _, pid = self.start(self.build(), "small", "worker", "wait", preloaded=True)
        fresh = self.stacks(pid)
        self.assertEqual(self.stacks(pid), fresh)
        for cache in (self.folder / "cache").rglob("*.sqlite"):
            cache.write_bytes(cache.read_bytes()[:4096] + b"damage" * 5000)
        self.assertEqual(self.stacks(pid), fresh)
