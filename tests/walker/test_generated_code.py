"""Frames in generated code get the names that were registered or written to a perf map."""

import os
import shutil
import unittest

from scratch import run
from tracked import BUILD, HERE, NMT, Case, stacks


class GeneratedCode(Case):
    def stacks_of(self, *command):
        """The command prints the path of its perf map."""
        recording = self.folder / "run.nmt"
        self.addCleanup(os.remove, run(NMT, "run", "-o", recording, "--", *command,
                                       cwd=self.folder).strip())
        return stacks(recording)

    def test_a_stack_keeps_the_names_that_it_was_taken_under(self):
        program = self.compile("generated", "generated_code.c", f"-I{HERE}/../../core/include",
                               BUILD / "lib/libnmt.so", f"-Wl,-rpath,{BUILD}/lib")
        for place in [], ["in the program's own data"]:
            with self.subTest(place):
                found = {value: names[names.index("main") + 1:][:4]
                         for names, value in self.stacks_of(program, *place)
                         if "site_leaf" in names}
                self.assertEqual(found[21], ["site_enter", "from the map", "jit:one", "site_leaf"])
                self.assertEqual(found[300], ["site_enter", "from the map", "jit:two", "site_leaf"])
                self.assertRegex(found[4000][2], r"\+0x[0-9a-f]+$")

    @unittest.skipUnless(shutil.which("javac"), "no JDK")
    def test_a_compiled_java_method_that_leaks(self):
        run("javac", "-d", self.folder, HERE / "Leak.java")
        rows = self.stacks_of("java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
                              "-XX:+DumpPerfMapAtExit", "-Xbatch", "Leak")
        leaked = sum(value for names, value in rows if "Leak.leakInflater" in ";".join(names))
        self.assertGreater(leaked, 2000 * 7000)
